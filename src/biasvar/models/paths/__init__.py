"""Predictions at every value of one parameter, from as few fits as the family allows."""
