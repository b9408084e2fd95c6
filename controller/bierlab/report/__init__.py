"""Results, plots and pages."""
