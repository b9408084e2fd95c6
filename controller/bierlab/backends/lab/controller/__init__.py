"""The controller's process."""
