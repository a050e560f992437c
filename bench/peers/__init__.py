"""Everything that answers queries, agentlake included."""

from bench.peers.agentsview import Agentsview
from bench.peers.base import Peer
from bench.peers.lance import Lance
from bench.peers.ours import Agentlake, DuckdbDialect, PondDialect
from bench.peers.plain_duckdb import PlainDuckdb
from bench.peers.ripgrep import Ripgrep
from bench.peers.sqlite import Sqlite

PEERS: dict[str, type[Peer]] = {
    peer.name: peer for peer in (Agentlake, PondDialect, DuckdbDialect, Sqlite, Lance, PlainDuckdb, Ripgrep, Agentsview)
}
#: Those that the goals set agentlake against.
RIVALS = [name for name, peer in PEERS.items() if not issubclass(peer, Agentlake)]
