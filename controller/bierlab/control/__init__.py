"""From groups and circuits to wanted entries, and from those to P4Runtime."""
