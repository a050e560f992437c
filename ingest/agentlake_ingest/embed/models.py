"""Finds an embedding model in a folder or on Hugging Face, and copies it into the store."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from xxhash import xxh3_64_hexdigest, xxh3_128_hexdigest

from agentlake_engine.errors import SourceError, UsageError
from agentlake_engine.search.encoder import Encoder
from agentlake_engine.settings import user_path
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Model, Recipe
from agentlake_ingest.commit.files import write_meta

#: The first that is there is taken. A quantised one is a quarter of the size, and about twice as fast.
_NETWORKS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLINGS: dict[str, Any] = {"pooling_mode_mean_tokens": "mean", "pooling_mode_cls_token": "first"}
_MOST_TOKENS = 256
_HINT = "Name a sentence embedding model that has tokenizer.json and onnx/model.onnx, on Hugging Face or as a folder."

#: Gives a file of a model by its name, or None if the model has none.
_Reader = Callable[[str], bytes | None]


@dataclass(frozen=True)
class Fetched:
    """A model that has been seen to work."""

    #: Its name on Hugging Face, or its folder's absolute path.
    name: str
    network: bytes
    tokenizer: bytes
    recipe: Recipe

    @property
    def key(self) -> str:
        parts = [xxh3_128_hexdigest(self.network), xxh3_128_hexdigest(self.tokenizer), self.recipe]
        return xxh3_64_hexdigest(msgspec.json.encode(parts))

    def stored(self, store: Store) -> Model:
        """With its own copy, a store can be searched wherever it is published or restored, and no query downloads."""
        network = write_meta(store, "model", ".onnx", self.network)
        tokenizer = write_meta(store, "tokenizer", ".json", self.tokenizer)
        return Model(key=self.key, network=network, tokenizer=tokenizer, recipe=self.recipe)


def fetch_model(name: str, *, may_download: bool) -> Fetched:
    folder = user_path(name)
    if folder.is_dir():
        name, read = str(folder.resolve()), _in_folder(folder)
    elif folder.is_absolute() or name.startswith("."):
        raise UsageError(f"there is no folder {folder} to take a model from", hint=_HINT)
    else:
        read = _on_hub(name, may_download=may_download)
    try:
        tokenizer = read(_TOKENIZER)
        network = tokenizer and next(filter(None, map(read, _NETWORKS)), None)
    except OSError as error:
        raise SourceError(f"cannot read the model {name}: {error.strerror or error}") from error
    if not (tokenizer and network):
        raise UsageError(f"the model {name} has no {'ONNX file' if tokenizer else _TOKENIZER}", hint=_HINT)
    try:
        fetched = Fetched(name, network, tokenizer, _recipe(read))
        if Encoder(network, tokenizer, fetched.recipe).text("A first try.").ndim != 2:
            raise ValueError("it does not give one vector for a text")
    except Exception as error:  # ONNX Runtime's errors have no base class of their own.
        raise UsageError(f"the model {name} cannot be used: {error}", hint=_HINT) from error
    return fetched


def _in_folder(folder: Path) -> _Reader:
    return lambda file: (folder / file).read_bytes() if (folder / file).is_file() else None


def _on_hub(name: str, *, may_download: bool) -> _Reader:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    try:
        from huggingface_hub import errors, hf_hub_download
    except ImportError:
        raise UsageError(
            "fetching a model needs huggingface_hub", hint="Install agentlake with its extra: agentlake[meaning]."
        ) from None

    def read(file: str) -> bytes | None:
        try:
            return Path(hf_hub_download(name, file, local_files_only=not may_download)).read_bytes()
        except Exception as error:  # Those of the client, and of the HTTP library below it.
            if isinstance(error, errors.EntryNotFoundError) and file != _TOKENIZER:
                return None
            cause = str(error.__cause__ or error).strip().partition("\n")[0] if may_download else "it is not cached"
            raise SourceError(
                f"cannot fetch the model {name} from Hugging Face: {cause}",
                hint="With a network and the right name, `agentlake sync --embed` fetches it."
                " `--embed-model FOLDER` takes a model from a folder.",
            ) from error

    return read


def _recipe(read: _Reader) -> Recipe:
    """From the files in which sentence-transformers keeps it, where the model has them."""

    def settings(file: str) -> dict[str, Any]:
        return msgspec.json.decode(read(file) or b"{}", type=dict[str, Any])

    modes = [key for key, on in settings("1_Pooling/config.json").items() if key.startswith("pooling_mode_") and on]
    if len(modes) > 1 or not set(modes) <= _POOLINGS.keys():
        raise ValueError(f"it needs {' and '.join(modes)}, and only the mean or the first token can be taken")
    prompts = settings("config_sentence_transformers.json").get("prompts") or {}
    return Recipe(
        pooling=_POOLINGS[modes[0]] if modes else "mean",
        most_tokens=min(settings("sentence_bert_config.json").get("max_seq_length") or _MOST_TOKENS, _MOST_TOKENS),
        query_prefix=prompts.get("query") or "",
        text_prefix=prompts.get("document") or prompts.get("passage") or "",
    )
