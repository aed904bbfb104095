"""How often biasvar is right, against known truth."""
