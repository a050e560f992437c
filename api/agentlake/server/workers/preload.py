"""What the process that workers are forked from imports, so that none of them has to.

Nothing here may start a thread or open a DuckDB, which a fork would not carry over.
"""

from importlib import import_module

from agentlake_engine.dialects import DIALECTS, load_dialect

_MODULES = (
    "agentlake.server.workers.main",
    "agentlake.server.workers.worker",
    "agentlake.read.reports",
    "agentlake.server.mcp.answers",
    "agentlake.server.pond.sql",
    "agentlake.server.pond.transcripts",
    "agentlake.server.swarm.results",
    "agentlake_engine.plan.search_functions",
)

for dialect in DIALECTS:
    load_dialect(dialect)
for module in _MODULES:
    import_module(module)
