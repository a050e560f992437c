"""A tiny embedding model that needs no network. The words of one topic share a direction, and so mean the same."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TOPICS = (
    ("walrus", "seal", "pinniped"),
    ("deploy", "release", "ship"),
    ("password", "login", "credentials"),
    ("slow", "latency", "sluggish"),
    ("invoice", "billing", "payment"),
)


def write_model(folder, topics=TOPICS):
    words = [(word, number) for number, topic in enumerate(topics) for word in topic]
    table = np.zeros((len(words) + 1, len(topics) + 1), np.float32)
    table[0, -1] = 0.05
    for row, (_, number) in enumerate(words, 1):
        table[row, number] = 1
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "topics",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, None])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, [1, None, table.shape[1]])],
        [numpy_helper.from_array(table, "table")],
    )
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), folder / "model.onnx"
    )
    vocabulary = {"[UNK]": 0} | {word: row for row, (word, _) in enumerate(words, 1)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
