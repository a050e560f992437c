"""The MCP server: its own tools beside the compatible ones, over HTTP or standard input and output."""
