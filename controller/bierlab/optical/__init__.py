"""Pure: circuit plans."""
