"""Hosts in real time: one process each, running an agent on a packet socket."""
