"""Runs across optical switches: the choice of circuits, and changing them while hosts send."""
