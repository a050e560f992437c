"""Gemini CLI, and Qwen Code, which began as a fork of it. ``content`` has what they still share."""

from agentlake_ingest.formats.gemini.gemini_cli import GeminiCli
from agentlake_ingest.formats.gemini.qwen_code import QwenCode

FORMATS = (
    GeminiCli(),
    QwenCode(),
)
