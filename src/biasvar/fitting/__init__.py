"""The only place that fits, and the only user of joblib."""
