"""The built-in v1model target. It knows nothing of BIER."""
