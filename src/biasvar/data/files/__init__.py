"""The steps from a file to typed columns: bytes, rows, the header, then each column."""
