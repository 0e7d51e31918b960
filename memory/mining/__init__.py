"""Mining the profile. The user's own agent does the reading, and all that it says is checked."""
