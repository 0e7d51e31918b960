"""Keeping what discovery found, until a person adopts or dismisses it."""
