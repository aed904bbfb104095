"""Which rows train and which validate, and the sampling error of what they measure."""
