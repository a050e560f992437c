"""Checks the body of a request, or the arguments of a tool, against a model that also documents it."""

import codecs
from collections.abc import Callable
from typing import Any, Literal, Self

import msgspec
from pydantic import BaseModel, Field, ValidationError, create_model

from agentlake.read.options import options_of
from agentlake_engine.errors import UsageError


def decode_body(body: bytes) -> Any:
    try:
        return msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8)) if body.strip() else {}
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"the body is not JSON: {error}") from None


class Arguments(BaseModel):
    @classmethod
    def from_json(cls, body: bytes) -> Self:
        return cls.checked(decode_body(body))

    @classmethod
    def checked(cls, given: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"
                for fault in error.errors()[:10]
            )
            raise UsageError(f"Validation error: {', '.join(faults)}") from None

    def given(self, *, without: "type[Arguments]") -> dict[str, Any]:
        """The keywords for a task: the fields that are not null, apart from those of a base class."""
        left_out = without.model_fields
        return {name: value for name, value in vars(self).items() if value is not None and name not in left_out}

    @classmethod
    def input_schema(cls) -> dict[str, Any]:
        """Self-contained and plain, since some clients follow no reference and show no union with null."""
        schema = cls.model_json_schema()
        definitions = schema.pop("$defs", {})

        def plain(node: dict[str, Any]) -> dict[str, Any]:
            node = {key: value for key, value in node.items() if key != "title" and value is not None}
            choices = [plain(choice) for choice in node.pop("anyOf", []) if choice.get("type") != "null"]
            node |= choices[0] if len(choices) == 1 else {"anyOf": choices} if choices else {}
            if "$ref" in node:
                node |= plain(definitions[node.pop("$ref").rpartition("/")[2]])
            elif "properties" in node:
                node["properties"] = {name: plain(each) for name, each in node["properties"].items()}
            return node

        return plain(schema)

    @classmethod
    def as_body(cls) -> dict[str, Any]:
        """For a route's ``openapi_extra``."""
        return {"requestBody": {"required": True, "content": {"application/json": {"schema": cls.input_schema()}}}}


def arguments_of(method: Callable[..., object], base: type[Arguments] = Arguments) -> type[Arguments]:
    """The options of a ``Lake`` method, after the fields of ``base``."""
    fields: dict[str, Any] = {}
    for option in options_of(method):
        kind: Any = Literal.__getitem__(option.about.choices) if option.about.choices else option.kind
        kind = kind | list[kind] if option.repeats else kind
        fields[option.name] = (
            kind if option.default is ... else kind | None,
            Field(option.default, description=option.about.meaning),
        )
    return create_model(method.__name__, __base__=base, __cls_kwargs__={"extra": "forbid"}, **fields)
