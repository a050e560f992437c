"""The scalar functions that are translated. Each module registers those of one kind of value."""

from agentlake_engine.spark.functions import json, lists, numbers, patterns, text, times
from agentlake_engine.spark.functions.registry import translate_call

__all__ = ["json", "lists", "numbers", "patterns", "text", "times", "translate_call"]
