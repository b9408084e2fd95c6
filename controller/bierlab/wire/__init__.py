"""Scapy layers: the one Python definition of every header."""
