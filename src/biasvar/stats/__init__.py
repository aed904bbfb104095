"""Statistics on arrays. Nothing here knows of models or tables."""
