"""Bounds on what is stored."""
