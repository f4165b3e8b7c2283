"""Searches among a model's terms."""
