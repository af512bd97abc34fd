"""MCP servers. Only `sdk` imports the MCP libraries, and it is imported late."""
