"""Results as plain text, for a person at a terminal and for an agent that calls a tool."""
