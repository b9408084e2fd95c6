"""Typed calls between a lab's processes."""
