"""Cheap screens for what imitates or hides overfitting, and the refits that confirm them."""
