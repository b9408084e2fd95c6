"""The `model` back end: link loads and times from the routes and schedules, with no packets."""
