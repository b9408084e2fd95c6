"""A program's tables and externs as a controller sees them, each kept in the store."""
