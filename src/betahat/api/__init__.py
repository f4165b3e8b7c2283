"""The public functions and result classes, which only delegate."""
