"""Prints what Harbor's validator or an SDK's types find wrong with each file. It runs in their own environment."""

import json
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError


@cache
def adapter(format):
    if format == "openai":
        from openai.types.chat import ChatCompletionMessageParam as Message
    else:
        from anthropic.types import MessageParam as Message
    return TypeAdapter(list[Message])


def consume(value):
    """A field that is declared as an iterable is only checked as it is read."""
    if isinstance(value, dict | list | Iterator):
        for item in value.values() if isinstance(value, dict) else value:
            consume(item)


def faults(format, path):
    if format == "atif":
        from harbor.utils.trajectory_validator import TrajectoryValidator

        validator = TrajectoryValidator()
        return [] if validator.validate(path) else validator.get_errors()
    try:
        for line in path.read_bytes().splitlines():
            consume(adapter(format).validate_python(json.loads(line)["messages"], extra="forbid"))
    except ValidationError as error:
        return [str(error)[:1000]]
    return []


if __name__ == "__main__":
    format, folder = sys.argv[1:]
    print(json.dumps({path.name: faults(format, path) for path in Path(folder).iterdir()}))
