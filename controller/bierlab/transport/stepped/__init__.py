"""Carries out a circuit plan: hosts send slot by slot, as a conductor clears each to start."""
