"""The rules of how a person works, and how they are decided on and served."""
