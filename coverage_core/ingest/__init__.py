"""Files in, records out. Readers know nothing of maps or of the store."""
