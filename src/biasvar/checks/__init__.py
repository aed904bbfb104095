"""What imitates or hides overfitting: leaks, groups, drift and the like."""
