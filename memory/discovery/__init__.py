"""Finding repeated work in the tool calls of existing logs. It needs no daemon."""
