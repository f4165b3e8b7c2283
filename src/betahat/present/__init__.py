"""Numbers into words, tables, plots and pages."""
