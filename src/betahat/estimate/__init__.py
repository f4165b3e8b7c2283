"""Estimators: a recipe and rows in, a frozen fit out."""
