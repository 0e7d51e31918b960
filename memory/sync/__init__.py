"""The profile between one person's machines, encrypted, through a git remote."""
