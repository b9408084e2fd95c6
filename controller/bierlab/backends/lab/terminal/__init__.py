"""Interactive programs on a lab that is up."""
