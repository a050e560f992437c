"""The tables that count each tool call and each model response once."""
