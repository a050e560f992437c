"""Serves a store over HTTP and MCP. Only its worker processes load DuckDB."""
