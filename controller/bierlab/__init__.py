"""A P4/BIER lab for multicast in AI networks."""
