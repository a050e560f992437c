"""Publishes a store's current snapshot in one of the two layouts."""

import math

from agentlake_engine.errors import StoreDamagedError, UsageError
from agentlake_engine.store.folder import REPAIR_HINT, Store
from agentlake_ingest.commit.manifests import read_spare
from agentlake_ingest.progress import Progress
from agentlake_ingest.publish.publish import PublishReport, publish_snapshot
from agentlake_ingest.publish.targets import LAYOUTS, open_target


def publish_store(
    store: Store, url: str, layout: str, grace_seconds: float, *, force: bool, group: bool, progress: Progress
) -> PublishReport:
    if not 0 <= grace_seconds < math.inf:
        raise UsageError(f"the grace period must be zero or more seconds, not {grace_seconds}")
    if layout not in LAYOUTS:
        raise UsageError(f"there is no layout {layout!r}", hint=f"The layouts are {' and '.join(LAYOUTS)}.")
    with store.snapshot() as snapshot:
        manifest = snapshot.manifest
        if read_spare(store, manifest.id) not in (None, manifest):
            raise StoreDamagedError(f"the manifest of snapshot {manifest.id} is damaged", hint=REPAIR_HINT)
        with open_target(url, LAYOUTS[layout], force=force, group=group) as target:
            if layout == "store":
                return publish_snapshot(store, manifest, target, progress, grace_seconds, force=force)
            from agentlake_ingest.publish.tables import publish_tables

            return publish_tables(store, manifest, target, progress, force=force)
