"""The reference models whose stack estimates the noise."""
