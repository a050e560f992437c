"""agentlake against its peers. ``python -m bench --help`` lists the commands; docs/performance.md has the method."""
