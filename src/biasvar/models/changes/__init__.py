"""The changes to a model that are worth trying, each with the code that makes it."""
