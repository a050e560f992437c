"""Syncs with a fault at a chosen write step: reads ``[store, sources, fault, step]`` lines, and answers each.

The steps are seen through Python's audit events, so the product needs no hook for this.
"""

import json
import os
import resource
import signal
import sys
from itertools import count

import genai_prices

import agentlake

FINISHED_BEFORE_THE_FAULT = 100
FAULTS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "interrupt": lambda: signal.raise_signal(signal.SIGINT),
    # From here on the kernel refuses every write to a file, those of PyArrow and tantivy included.
    "full": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
}


def sync_with_fault(store, sources, fault, step):
    steps = count()

    def audit(event, arguments):
        writes = event in ("os.rename", "os.remove", "shutil.rmtree") or (event == "open" and arguments[2] & os.O_CREAT)
        if writes and str(arguments[0]).startswith(store) and next(steps) == step:
            FAULTS[fault]()

    sys.addaudithook(audit)
    try:
        agentlake.sync(sources, store)
    except agentlake.Error as error:
        return 1 if error.code == "store_failed" else 2
    except KeyboardInterrupt:
        return 130
    return FINISHED_BEFORE_THE_FAULT if next(steps) <= step else 0


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    genai_prices.calc_price(genai_prices.Usage(), "gpt-5")
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            os._exit(sync_with_fault(*json.loads(line)))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
