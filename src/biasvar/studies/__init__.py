"""Studies plan fits, run them through the engine and summarise the predictions."""
