"""The evolution pipeline: a session's archive becomes notes, which come back in later ones."""
