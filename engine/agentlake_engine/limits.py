"""The limits on input, as one value that can be handed to a worker process."""

from dataclasses import dataclass, fields

from agentlake_engine import settings
from agentlake_engine.errors import LimitError
from agentlake_engine.settings import MIB as MIB


@dataclass(frozen=True)
class Limits:
    """Each field is the setting that :func:`variable_of` names."""

    max_sql_bytes: int = settings.MAX_SQL_BYTES.default
    max_body_bytes: int = settings.MAX_BODY_BYTES.default
    max_json_depth: int = settings.MAX_JSON_DEPTH.default
    max_line_bytes: int = settings.MAX_LINE_BYTES.default
    max_archive_bytes: int = settings.MAX_ARCHIVE_BYTES.default
    max_archive_members: int = settings.MAX_ARCHIVE_MEMBERS.default
    max_cache_bytes: int = settings.MAX_CACHE_BYTES.default

    @classmethod
    def from_environment(cls) -> "Limits":
        return cls(**{limit.name: settings.SETTINGS[variable_of(limit.name)].read() for limit in fields(cls)})

    def exceeded(self, name: str, what: str) -> LimitError:
        """The error for ``what`` being past the limit called ``name``."""
        return LimitError(
            f"{what} is past the limit {name} = {getattr(self, name):,}", hint=f"{variable_of(name)} raises it."
        )


def variable_of(name: str) -> str:
    return f"AGENTLAKE_{name.upper()}"
