"""Turns text into vectors, with the ONNX model that a store holds. Importing it needs the ``meaning`` extra."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from agentlake_engine.errors import UsageError
from agentlake_engine.search.documents import without_payloads
from agentlake_engine.search.terminal import without_escapes
from agentlake_engine.store.folder import Store
from agentlake_engine.store.manifest import Model, Recipe

# ONNX Runtime reports to Microsoft as it starts, unless it finds this.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
try:
    import numkong
    import numpy as np
    import onnxruntime
    import tokenizers
    from numpy.typing import NDArray
except ImportError as error:
    raise UsageError(
        f"search by meaning needs {error.name}, which is not installed",
        hint="Install agentlake with its extra: agentlake[meaning].",
    ) from None

#: About a paragraph. One vector for a longer stretch blurs its topics together.
CHUNK_CHARACTERS = 700
#: What lies beyond is a pasted log or file, which would take minutes. It is still found by its words.
MOST_CHARACTERS = 100_000
#: Where a chunk may end, the best place first.
_BREAKS = tuple(map(re.compile, (r"\n\s*\n", r"\n", r"[.!?]\s|[。！？]", r"\s")))
_QUIET = 4


class Encoder:
    """Threads can share one. Each chunk runs alone, since a quantised model's output depends on its whole batch."""

    def __init__(self, network: bytes, tokenizer: bytes, recipe: Recipe) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _QUIET
        self._session = onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        editable = tokenizers.Tokenizer.from_str(tokenizer.decode())
        editable.padding = editable.truncation = None
        self._tokenizer, self._recipe = editable.compile(), recipe

    def text(self, text: str) -> NDArray[np.int8]:
        """A vector for each chunk, and at least one."""
        return _quantised(self._vectors(text, self._recipe.text_prefix))

    def query(self, text: str) -> NDArray[np.int8]:
        return _quantised(self._vectors(text, self._recipe.query_prefix).mean(axis=0))

    def _vectors(self, text: str, prefix: str) -> NDArray[np.float32]:
        text = without_payloads(without_escapes(text[:MOST_CHARACTERS])).strip()
        return np.stack([self._run(ids) for ids in self._chunks(text, prefix, CHUNK_CHARACTERS)])

    def _chunks(self, text: str, prefix: str, most: int) -> Iterator[list[int]]:
        for piece in pieces(text, most):
            ids = self._tokenizer.encode(prefix + piece).ids
            if len(ids) > self._recipe.most_tokens and len(piece) > 1:
                yield from self._chunks(piece, prefix, (len(piece) + 1) // 2)
            else:
                yield ids

    def _run(self, ids: list[int]) -> NDArray[np.float32]:
        tokens = np.array([ids or [0]], np.int64)
        known = {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}
        [[found]] = self._session.run([self._output], {name: known[name] for name in self._inputs})
        pooled = found if found.ndim == 1 else found[0] if self._recipe.pooling == "first" else found.mean(axis=0)
        return np.asarray(pooled, np.float32)


def encoder_of(store: Store, model: Model) -> Encoder:
    return _loaded(store.locate(model.network), store.locate(model.tokenizer), model.recipe)


@lru_cache(maxsize=1)
def _loaded(network: str, tokenizer: str, recipe: Recipe) -> Encoder:
    """A store's files never change."""
    return Encoder(Path(network).read_bytes(), Path(tokenizer).read_bytes(), recipe)


def pieces(text: str, most: int) -> Iterator[str]:
    """Each ends at the best break in the second half of its room. Together they are the text."""
    start = 0
    while len(text) - start > most:
        ends = ([found.end() for found in each.finditer(text, start + most // 2, start + most)] for each in _BREAKS)
        end = next(filter(None, ends), [start + most])[-1]
        yield text[start:end]
        start = end
    yield text[start:]


def scales(vectors: NDArray[np.int8]) -> NDArray[np.float32]:
    """What gives each vector the length 1."""
    return np.asarray(1 / np.maximum(np.linalg.norm(vectors.astype(np.float32), axis=-1), 1), np.float32)


def products(vectors: NDArray[np.int8], query: NDArray[np.int8]) -> NDArray[np.float32]:
    """NumPy would first turn each byte into a float, which takes four times as long as this."""
    return np.asarray(numkong.cdist(vectors, query[None], metric="dot"), np.float32).ravel()


def _quantised(vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    largest = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), np.finfo(np.float32).tiny)
    return np.asarray(np.rint(vectors / largest * 127), np.int8)
