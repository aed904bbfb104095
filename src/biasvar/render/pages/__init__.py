"""For each kind of result, the document that tells it."""
