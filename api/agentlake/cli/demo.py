"""``agentlake demo``."""

import argparse
import shlex
from textwrap import dedent

from agentlake.config import local_store
from agentlake.terminal import one_line

_TOUR = {
    "Which tools fail most?": """
        SELECT source_agent, tool_name, count(*) AS calls,
               round(100 * avg((outcome = 'error')::INT), 1) AS percent_failed
        FROM tool_uses GROUP BY ALL HAVING calls >= 20 ORDER BY percent_failed DESC LIMIT 5""",
    "And why?": """
        SELECT error_signature, count(*) AS failures, count(DISTINCT session_id) AS sessions
        FROM tool_uses WHERE outcome = 'error' GROUP BY ALL ORDER BY failures DESC, error_signature LIMIT 5""",
    "What did each person spend on each repository, and what came of it?": """
        SELECT user_name, repo, sum(turns) AS turns, sum(lines_added) AS added, round(sum(cost_usd), 2) AS cost_usd
        FROM session_stats GROUP BY ALL ORDER BY cost_usd DESC LIMIT 5""",
    "Who asked about retrying after timeouts? (ranked, stemmed search)": """
        SELECT timestamp::DATE AS day, source_agent, search_text
        FROM fts('messages', 'retrying timeouts') ORDER BY _score DESC, timestamp DESC LIMIT 3""",
    "What does each agent in an application's SQLite database spend?": """
        SELECT a.name, count(DISTINCT c.taskId) AS tasks, round(sum(c.totalCostUsd), 2) AS cost_usd
        FROM swarm.session_costs c JOIN swarm.agents a ON a.id = c.agentId GROUP BY ALL ORDER BY cost_usd DESC""",
}
_NEXT = (
    "schema",
    'search "connection refused"',
    "report failures",
    "report changes",
    'sql "FROM tool_uses" -o calls.parquet',
    "serve",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --store, the demo has a folder of its own, whatever AGENTLAKE_STORE says."


def run(args: argparse.Namespace) -> int:
    import platformdirs

    from agentlake.demo import build_demo
    from agentlake.lake import Lake
    from agentlake.text.tables import render_result

    store = local_store(args.store or platformdirs.user_data_dir("agentlake-demo", appauthor=False)).root
    build_demo(store)
    print(f"Built a store of generated data in {one_line(str(store))}")
    with Lake(store) as lake:
        for question, query in _TOUR.items():
            print(f"\n-- {question}{dedent(query)};\n\n{render_result(lake.sql(query))}")
    print("\nTry next:")
    for command in _NEXT:
        print(f"  agentlake {command} --store {one_line(shlex.quote(str(store)))}")
    print("\nFor your own agents' history, run `agentlake sync`.")
    return 0
