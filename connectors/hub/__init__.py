"""Sharing connectors with a team, through a branch in any git remote."""
