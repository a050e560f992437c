"""Puts a finished file in its place, so that a failed export leaves nothing behind and harms nothing."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentlake_engine.errors import ExportError
from agentlake_engine.store.folder import DATA, INDEXES, MANIFESTS, META, POINTER, Store


@contextmanager
def staged(target: Path, store: Store, scratch: Path) -> Iterator[Path]:
    """A path in a new private folder. What the block writes there replaces ``target`` in one step."""
    with _writing(target):
        is_pipe = target.exists() and not target.is_file() and not target.is_dir()
        place = target if is_pipe else target.resolve()
        if place.is_dir():
            raise ExportError(f"cannot write {target}: it is a folder")
        _check_outside(store, place, target)
        with tempfile.TemporaryDirectory(prefix=".agentlake-", dir=scratch if is_pipe else place.parent) as folder:
            path = Path(folder, "result")
            yield path
            with path.open("r+b") as written:
                if is_pipe:
                    with place.open("wb") as pipe:
                        shutil.copyfileobj(written, pipe)
                    return
                os.fsync(written.fileno())
            if place.exists():
                shutil.copymode(place, path)
            path.replace(place)


@contextmanager
def staged_folder(target: Path, store: Store) -> Iterator[Path]:
    """A new folder. Once the block has filled it, it becomes ``target``, or its files join those that are there."""
    with _writing(target):
        place = target.resolve()
        if place.exists() and not place.is_dir():
            raise ExportError(f"cannot write {target}: it is not a folder")
        _check_outside(store, place, target)
        nearest = next(each for each in (place, *place.parents) if each.exists())
        with tempfile.TemporaryDirectory(prefix=".agentlake-", dir=nearest) as private:
            (folder := Path(private, "result")).mkdir()
            yield folder
            for path in folder.iterdir():
                if (place / path.name).is_dir():
                    raise ExportError(f"cannot write {target / path.name}: it is a folder")
                with path.open("r+b") as written:
                    os.fsync(written.fileno())
            if place.exists():
                for path in folder.iterdir():
                    path.replace(place / path.name)
            else:
                place.parent.mkdir(parents=True, exist_ok=True)
                folder.rename(place)


def _check_outside(store: Store, place: Path, target: Path) -> None:
    if any(place.is_relative_to(store.path(own)) for own in (POINTER, MANIFESTS, DATA, INDEXES, META)):
        raise ExportError(f"cannot write {target}: that place belongs to the store")


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ExportError(f"cannot write {target}: {error.strerror or error}") from error
