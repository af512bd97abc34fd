"""What a task can call: MCP servers, built-in tools and your own functions."""
