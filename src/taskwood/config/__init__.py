"""Settings, secrets, trust and lists of MCP servers."""
