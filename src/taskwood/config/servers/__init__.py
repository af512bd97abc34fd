"""Lists of MCP servers. Read `reading` first."""
