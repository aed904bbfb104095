"""Training logs: reading them, recording them and judging them."""
