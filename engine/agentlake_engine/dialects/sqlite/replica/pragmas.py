"""Which PRAGMAs a snapshot can answer."""

from agentlake_engine.errors import Error, RefusedError, UnsupportedError

READ_ONLY = "Only read-only queries are allowed"

#: These describe the schema, and their argument names a part of it.
_DESCRIBING = (
    *("foreign_key_list", "index_info", "index_list", "index_xinfo", "table_info", "table_list", "table_xinfo"),
)
#: These describe SQLite or a connection to it, and with an argument would change it.
_REPORTING = (
    *("analysis_limit", "automatic_index", "busy_timeout", "cache_size", "collation_list", "compile_options"),
    *("data_version", "database_list", "defer_foreign_keys", "foreign_keys", "function_list", "locking_mode"),
    *("max_page_count", "module_list", "pragma_list", "query_only", "read_uncommitted", "recursive_triggers"),
    *("synchronous", "trusted_schema", "wal_autocheckpoint"),
)
#: These describe the source's file, which a snapshot does not hold.
_UNANSWERABLE = (
    *("application_id", "auto_vacuum", "encoding", "foreign_key_check", "freelist_count", "integrity_check"),
    *("journal_mode", "mmap_size", "page_count", "page_size", "quick_check", "schema_version", "user_version"),
)
_CHECKS = ("foreign_key_check", "integrity_check", "quick_check")


def is_harmless(name: str, argument: str | None) -> bool:
    return name.lower() in _DESCRIBING or (name.lower() in _REPORTING and argument is None)


def refusal(name: str, argument: str | None) -> Error:
    """For a PRAGMA that is not harmless, and whose value the sync did not record."""
    if name in _CHECKS or (name in _UNANSWERABLE and argument is None):
        return UnsupportedError(
            f"PRAGMA {name} is about the source's own file, which a query never opens",
            hint="Run it on the source with sqlite3. `agentlake verify` checks the snapshot.",
        )
    return RefusedError(READ_ONLY)
