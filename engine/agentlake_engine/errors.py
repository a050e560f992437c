"""Every error that agentlake raises on purpose."""

from typing import ClassVar


class Error(Exception):
    """The root error: a message naming the cause, a stable ``code``, and a ``hint`` where one helps."""

    code: ClassVar[str] = "failed"
    exit_code: ClassVar[int] = 1

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


class UsageError(Error):
    """An argument or a setting is not valid."""

    code = "bad_usage"
    exit_code = 2


class NotFoundError(Error):
    """The snapshot has no such session, message or source."""

    code = "not_found"


class SourceError(Error):
    """A source is missing, unreadable or of no known kind."""

    code = "source_failed"


class StoreError(Error):
    """The store cannot be read or written."""

    code = "store_failed"


class NoStoreError(StoreError):
    """Nothing has been synced into the store yet."""

    code = "no_store"


class StoreDamagedError(StoreError):
    """A file of the store is not what the manifest says."""

    code = "store_damaged"


class StoreFormatError(StoreError):
    """The store was written by a newer release."""

    code = "store_format"


class StoreBusyError(StoreError):
    """Another process is writing to the store."""

    code = "store_busy"


class ExportError(Error):
    """A result could not be written to its file."""

    code = "export_failed"


class ClusterError(Error):
    """A Spark Connect server cannot be reached, or failed."""

    code = "cluster_failed"


class QueryError(Error):
    """The statement is not valid, or failed while it ran."""

    code = "invalid_sql"
    exit_code = 2


class ParseError(QueryError):
    """The text is not SQL."""

    code = "sql_syntax"


class RefusedError(QueryError):
    """The statement writes, or reaches outside the snapshot."""

    code = "refused"


class SeveralStatementsError(RefusedError):
    """The text holds more than one statement."""

    code = "several_statements"


class UnsupportedError(QueryError):
    """The statement is valid in its dialect, but cannot be answered exactly."""

    code = "unsupported"


class UnknownTableError(QueryError):
    """A name in the statement is no table of the snapshot."""

    code = "unknown_table"


class UnknownColumnError(QueryError):
    """A name in the statement is no column of its tables."""

    code = "unknown_column"


class WithheldError(QueryError):
    """The statement names a table or column that was kept out of the store."""

    code = "withheld"


class LimitError(Error):
    """Input is past a documented limit."""

    code = "limit_exceeded"
    exit_code = 2


class QueryTimeoutError(Error):
    """The statement ran past its time limit."""

    code = "timeout"
    exit_code = 3


class OutOfMemoryError(Error):
    """The statement needed more memory than it may use."""

    code = "out_of_memory"
