"""The tools that a coding agent gets from `flakeproof mcp`."""
