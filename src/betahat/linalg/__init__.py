"""Blocks of a model matrix, their products, and the factorisations that decide rank."""
