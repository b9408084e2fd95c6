"""Pure: from an operation and an algorithm to a schedule of writes."""
