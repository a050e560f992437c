"""OpenTelemetry spans in OTLP JSON, by the GenAI conventions or OpenInference's.

``files`` sorts spans into sessions, ``spans`` knows the names of their attributes, and ``conversation`` maps them.
"""

from agentlake_ingest.formats.otel.files import Otel

FORMATS = (Otel(),)
