"""Charts, pages and terminal output. They draw results and compute nothing."""
