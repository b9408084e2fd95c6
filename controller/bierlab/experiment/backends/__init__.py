"""`sim`, Mininet and `model` as a run sees them, behind the protocol in `base`."""
