"""Publishes, and is killed at a chosen write: reads ``[url, store, step]`` lines, and answers each with a status.

The writes are seen through Python's audit events. For S3 they include the moment between a request and its body.
"""

import json
import os
import signal
import sys
from itertools import count

import agentlake
import agentlake_engine.store.bucket  # noqa: F401
import agentlake_ingest.publish.publish  # noqa: F401 - loaded once, and not in each forked child


def publish_until(url, store, step):
    steps = count()

    def audit(event, arguments):
        sends = event == "http.client.send" and not bytes(arguments[1]).startswith(b"GET ")
        if (sends or event in ("os.rename", "os.remove")) and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(audit)
    agentlake.publish(url, store, grace=0)


if __name__ == "__main__":
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            publish_until(*json.loads(line))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
