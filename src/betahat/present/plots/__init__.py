"""Matplotlib figures. These modules import Matplotlib, so callers import them late."""
