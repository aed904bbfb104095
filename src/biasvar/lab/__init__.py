"""Simulated worlds with known truth, and the experiments on them."""
