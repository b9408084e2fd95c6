"""The hosts, links and switches, which the supervisor makes and changes."""
