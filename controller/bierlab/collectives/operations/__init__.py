"""The collective operations: their data, their right answers and what must cross each cut."""
