"""The locks by which readers keep a writer from removing their snapshot.

Windows has no shared advisory lock and needs none: it refuses to remove a file that a reader has open.
"""

import sys
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl


def lock_shared(file: BinaryIO) -> None:
    if sys.platform != "win32":
        fcntl.flock(file, fcntl.LOCK_SH)


def try_lock_exclusive(file: BinaryIO) -> bool:
    """False while any reader holds the file."""
    if sys.platform != "win32":
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
