"""A store's folder: where its files lie, and how a reader holds a snapshot."""

import glob
import os
import weakref
from collections.abc import Iterable
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, BinaryIO, Self

from agentlake_engine.errors import Error, NoStoreError, StoreDamagedError, StoreError
from agentlake_engine.store.locks import lock_shared
from agentlake_engine.store.manifest import File, Index, Manifest, Source, decode_manifest

if TYPE_CHECKING:
    import duckdb

#: Holds the id of the current manifest. Replacing it is what commits a snapshot.
POINTER = "CURRENT"
#: Holds the id of a manifest that is being committed, and then becomes the pointer.
NEXT_POINTER = "CURRENT.next"
MANIFESTS = "manifests"
DATA = "data"
INDEXES = "index"
#: Ledgers and source schemas.
META = "meta"
#: Results that a server keeps for its clients to fetch.
EXPORTS = "exports"
#: What has been set through a server, which may be before the first sync.
SETTINGS = "settings.json"
#: The user's own prices. They are in the store, so that costs do not depend on who syncs.
PRICES = "prices.toml"
#: The user's own names for repositories.
REPOS = "repos.toml"
#: The user's own views and macros.
VIEWS = "views.sql"
#: The queries that have been saved in the workbench.
QUERIES = "queries.json"
#: The user's own patterns of secrets, and exceptions.
REDACT_RULES = "redact.toml"
#: Secrets that the user has spelled out, and the key of the placeholders. Neither leaves the machine.
REDACT_VALUES, REDACT_KEY = "redact.txt", "redact.key"
#: What the user keeps in a store, and `publish` and `restore` carry. Whoever can read a copy can read these.
OWN_FILES = (PRICES, REPOS, VIEWS, QUERIES, REDACT_RULES)
#: Where a repair puts the files that it found damaged.
DAMAGED = "damaged"
#: An empty file for each source, whose time is when a sync last found the source readable.
CHECKED = "checked"
#: Where the reading of each long transcript stopped.
CHECKPOINTS = "checkpoints"
#: Marks a copy that only `publish` writes to.
PUBLISHED = "PUBLISHED"

#: What is wrong with a file that may yet be whole.
UNREADABLE = "cannot be read"
REPAIR_HINT = "Run `agentlake verify --repair`."
MEND_HINT = "Mend the copy with `agentlake publish --force`, from the store that it comes from."


def manifest_path(snapshot_id: str) -> str:
    return f"{MANIFESTS}/{snapshot_id}.json"


class Snapshot:
    """One manifest, whose files no writer removes until this is closed or no longer referenced."""

    def __init__(self, store: "Store", manifest: Manifest, pin: BinaryIO | None) -> None:
        self.store = store
        self.manifest = manifest
        self._release = weakref.finalize(self, pin.close) if pin else None

    def close(self) -> None:
        if self._release:
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()


class Store:
    """Reads a store. Creating one touches nothing on disk."""

    is_remote = False

    def __init__(self, root: str | os.PathLike[str]) -> None:
        self.root = Path(root).expanduser().resolve()
        #: Where other programs find the store's files.
        self.url = str(self.root)
        self._prefix = f"{self.root}/"
        self._latest: Manifest | None = None
        self._checked: set[tuple[str, int]] = set()

    def path(self, relative: str) -> Path:
        return self.root / relative

    @property
    def repair_hint(self) -> str:
        return MEND_HINT if self.is_remote or self.path(PUBLISHED).exists() else REPAIR_HINT

    def current_id(self) -> str:
        try:
            snapshot_id = self.path(POINTER).read_text("ascii", errors="replace").strip()
        except (FileNotFoundError, NotADirectoryError):
            unfinished = self.path(PUBLISHED).exists()
            if not unfinished and {path.stem for path in self.path(MANIFESTS).glob("*.json")} - {self.pending_id()}:
                if self.path(POINTER).exists():
                    return self.current_id()
                raise StoreDamagedError(f"{self.path(POINTER)} is missing", hint=self.repair_hint) from None
            raise NoStoreError(
                f"there is no snapshot in {self.root}", hint="Run `agentlake sync PATH`, or name a store with --store."
            ) from None
        except OSError as error:
            raise StoreError(f"cannot read the store {self.root}: {error.strerror}") from error
        if not snapshot_id.replace("-", "").isalnum():
            raise StoreDamagedError(f"{self.path(POINTER)} does not name a snapshot", hint=self.repair_hint)
        return snapshot_id

    def own_file(self, name: str) -> bytes:
        """One of the user's own files as it is now, or nothing."""
        if not os.access(path := f"{self.root}/{name}", os.F_OK):
            return b""
        try:
            return Path(path).read_bytes()
        except OSError as error:
            raise StoreError(f"cannot read {path}: {error.strerror}") from error

    def pending_id(self) -> str | None:
        """The manifest that a sync is committing, or was when it was killed."""
        try:
            return self.path(NEXT_POINTER).read_text("ascii", errors="replace").strip()
        except OSError:
            return None

    def checked_at(self, source: Source) -> int:
        """When the source was last known to be as the store has it. A sync that finds nothing new moves only this."""
        try:
            return max(source.synced_at, self.path(f"{CHECKED}/{source.name}").stat().st_mtime_ns // 1000)
        except OSError:
            return source.synced_at

    def snapshot(self) -> Snapshot:
        """The current snapshot, held by a shared lock on its manifest."""
        snapshot_id = self.current_id()
        while (pin := self._pin(snapshot_id)) is None:
            # A writer removes a manifest only after it has moved the pointer on.
            gone, snapshot_id = snapshot_id, self.current_id()
            if gone == snapshot_id:
                raise StoreDamagedError(f"{self.path(manifest_path(gone))} is missing", hint=self.repair_hint)
        try:
            manifest = self._latest
            if manifest is None or manifest.id != snapshot_id:
                manifest = self._latest = decode_manifest(pin.read(), pin.name, self.repair_hint)
        except BaseException:
            pin.close()
            raise
        return Snapshot(self, manifest, pin)

    def _pin(self, snapshot_id: str) -> BinaryIO | None:
        try:
            pin = self.path(manifest_path(snapshot_id)).open("rb")
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StoreError(f"cannot read the store {self.root}: {error.strerror}") from error
        lock_shared(pin)
        if os.fstat(pin.fileno()).st_nlink == 0:
            pin.close()
            return None
        return pin

    def damage(self, file: File, *, thorough: bool = False) -> str | None:
        """What is wrong with a file, or None. Unless ``thorough``, one that kept its size and time is not read."""
        path = self._prefix + file.path
        try:
            found = os.stat(path)  # noqa: PTH116 - runs for every file of every query
            if found.st_size != file.bytes:
                return f"has {found.st_size:,} bytes instead of {file.bytes:,}"
            trusted = found.st_mtime_ns == file.mtime_ns or (file.path, found.st_mtime_ns) in self._checked
            if trusted and not thorough:
                return None
            if checksum(Path(path)) != file.checksum:
                return "does not match its checksum"
        except FileNotFoundError:
            return "is missing"
        except OSError as error:
            return f"{UNREADABLE} ({error.strerror})"
        self._checked.add((file.path, found.st_mtime_ns))
        return None

    def locate(self, file: File) -> str:
        """Where to read a file of the manifest, once it is known to be whole."""
        if problem := self.damage(file):
            raise StoreDamagedError(f"{self.path(file.path)} {problem}", hint=self.repair_hint)
        return self._prefix + file.path

    def scan_path(self, file: File) -> str:
        """Where a DuckDB that has been given to :meth:`attach` reads a data file."""
        return self.locate(file)

    def attach(self, connection: "duckdb.DuckDBPyConnection") -> list[str]:
        """Returns the only folders that DuckDB has to reach."""
        data = str(self.path(DATA))
        return [data + os.sep, glob.escape(data) + os.sep]

    def read_failure(self, message: str, files: Iterable[File]) -> Error | None:
        """After DuckDB has failed with a message while it read some files: the cause, if it lies with the store."""
        for file in files:
            if problem := self.damage(file, thorough=True):
                return StoreDamagedError(f"{self.path(file.path)} {problem}", hint=self.repair_hint)
        return None

    def has_index(self, index: Index) -> bool:
        """Whether all its files are in its folder, and whole."""
        return not any(map(self.damage, index.files))

    def read(self, file: File) -> bytes:
        return Path(self.locate(file)).read_bytes()

    def describe(self, relative: str) -> File:
        """The manifest's record of a file that has just been written."""
        path = self.path(relative)
        found = path.stat()
        return File(path=relative, bytes=found.st_size, checksum=checksum(path), mtime_ns=found.st_mtime_ns)


def make_folder(path: Path) -> None:
    """Private to its owner, as are the folders above it that have to be made."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)


def checksum(path: Path) -> str:
    import xxhash

    digest = xxhash.xxh3_128()
    with path.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
