"""A model's error as noise, bias and variance, and the verdict that follows."""
