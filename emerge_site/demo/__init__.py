"""`emerge demo`: a scratch daemon learns a shop's work from a real MCP client."""
