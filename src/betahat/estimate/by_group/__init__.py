"""One model for each group of rows."""
