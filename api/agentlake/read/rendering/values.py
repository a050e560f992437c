"""The JSON values that tools take and give, as text and as images."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from agentlake.read.rendering import Element

# Not SVG, which can hold a script.
_IMAGE = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/=\s]+")
_MEDIA_TYPE_KEYS = ("media_type", "mimeType", "mime_type", "mime")


def spelled(value: Any) -> str:
    """Like YAML, but no string is quoted or escaped, so each reads and is found as it was written."""
    if image_address(value):
        return "[image]"
    if isinstance(value, dict) and value:
        return "\n".join(_nested(f"{key}:", item) for key, item in value.items())
    if isinstance(value, list) and value:
        return "\n".join("- " + spelled(item).replace("\n", "\n  ") for item in value)
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _nested(label: str, value: Any) -> str:
    text = spelled(value)
    if "\n" in text or (value and isinstance(value, dict | list)):
        return f"{label}\n{text}".replace("\n", "\n  ")
    return f"{label} {text}"


def images_in(*values: Any) -> list[str]:
    """Every image that is inline in the values. One that is only named by its address is never fetched."""
    return list(dict.fromkeys(_images_in(list(values))))


def picture(address: str) -> Element:
    return Element("img", [], {"src": address, "alt": "An image from the transcript"})


def _images_in(value: Any) -> Iterator[str]:
    if address := image_address(value):
        yield address
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _images_in(item)


def image_address(value: Any) -> str | None:
    if isinstance(value, dict) and isinstance(value.get("data"), str):
        value = f"data:{next(filter(None, map(value.get, _MEDIA_TYPE_KEYS)), '')};base64,{value['data']}"
    return value if isinstance(value, str) and _IMAGE.fullmatch(value) else None
