"""agentlake against its peers. ``python -m bench --help`` lists the commands.

docs/reference/performance.md has the method.
"""
