"""Runs a pass: maps tasks over parts of the data and merges their results in a fixed order."""
