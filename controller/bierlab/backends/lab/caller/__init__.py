"""What runs in the caller's process: starting, entering and watching a lab."""
