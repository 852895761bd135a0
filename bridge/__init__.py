"""Lowers algebra objects to plain data, and generates evaluators for it."""
