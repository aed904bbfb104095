"""All knowledge of model families, and how a user's model is copied, fitted and read."""
