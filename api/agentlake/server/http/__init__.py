"""The HTTP app: who may call it, what it takes in, and agentlake's own routes."""
