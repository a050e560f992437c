"""What pond's tools and routes take. Each model gives the keyword arguments of its task."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AliasChoices, Field, model_validator

from agentlake.server.requests import Arguments
from agentlake.server.tools import DEFAULT_SECONDS, MOST_SECONDS
from agentlake_engine.errors import UsageError

FORMATS = ("text", "parquet", "ndjson")


def _clamped(least: int, most: int) -> AfterValidator:
    return AfterValidator(lambda number: min(max(number, least), most))


def _day(text: str) -> str:
    return text and date.fromisoformat(text).isoformat()


Day = Annotated[str, AfterValidator(_day)]


class PondArguments(Arguments):
    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, given: Any) -> Any:
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class Statement(PondArguments):
    query: str = Field(validation_alias=AliasChoices("query", "sql"), description="One read-only SQL statement")
    timeout_seconds: Annotated[float, _clamped(1, MOST_SECONDS)] = Field(
        DEFAULT_SECONDS, allow_inf_nan=False, description=f"From 1 to {MOST_SECONDS}"
    )


class SqlTool(Statement):
    format: str = Field(
        "text", description="text is a table; the others export every row", json_schema_extra={"enum": [*FORMATS]}
    )


class SqlRoute(Statement):
    limit: int = Field(100, ge=1, le=1000)


class Scope(PondArguments):
    session_id: str | None = Field(None, description="Only this session, which may be a subagent's")
    source_agent: str | None = Field(None, description="Such as claude-code, codex-cli or claude-code/Explore")
    from_date: Day | None = Field(None, description="YYYY-MM-DD, inclusive, in UTC")
    to_date: Day | None = Field(None, description="YYYY-MM-DD, inclusive, in UTC")


class Search(PondArguments):
    query: str = Field(description="Words, any of which may match, in any of their forms")
    mode: Literal["fts", "vector"] = Field("fts", description="vector goes by meaning, where the store is embedded")
    sort_by: Literal["relevance", "recency"] = "relevance"
    limit: Annotated[int, _clamped(1, 200)] = Field(10, ge=1, description="Sessions to show, at most 200")

    def for_task(self, scope: Scope, **project: str | None) -> dict[str, Any]:
        if not self.query.strip():
            raise UsageError("the query is empty", hint="Give some words. pond_sql lists sessions without any.")
        filters = {name: getattr(scope, name) for name in Scope.model_fields} | project
        given = {name: value for name, value in filters.items() if value}
        return {"query": self.query, "mode": self.mode, "sort_by": self.sort_by, "limit": self.limit, "filters": given}


class SearchTool(Scope, Search):
    project: str | None = Field(None, description="A part of the project's path")


class Project(PondArguments):
    contains: str | None = None
    regex: str | None = None

    @model_validator(mode="after")
    def _has_one(self) -> Self:
        if (self.contains is None) == (self.regex is None):
            raise ValueError("give either contains or regex")
        return self


class Filters(Scope):
    project: Project = Field(default_factory=lambda: Project(contains=""))


class SearchRoute(Search):
    filters: Filters = Field(default_factory=lambda: Filters.checked({}))


class GetSession(PondArguments):
    id: str = Field(
        validation_alias=AliasChoices("id", "session_id"),
        description="A session's id or the start of one; or a message's id, to read its session from there",
    )
    limit: Annotated[int, _clamped(1, 1000)] = Field(20, ge=0, description="Messages on the page, at most 1000")
    start: Literal["start", "end"] = Field("start", validation_alias="from", description="end gives the last page")
    after_message_id: str | None = Field(None, description="The page after this message")
    before_message_id: str | None = Field(None, description="The page before this message")

    @model_validator(mode="after")
    def _has_one_cursor(self) -> Self:
        if self.after_message_id and self.before_message_id:
            raise ValueError("give after_message_id or before_message_id, not both")
        return self


class GetMessage(PondArguments):
    id: str = Field(validation_alias=AliasChoices("id", "message_id"), description="A message's id")
    context_before: Annotated[int, _clamped(0, 1000)] = Field(3, ge=0, description="Earlier messages to summarise")
    context_after: Annotated[int, _clamped(0, 1000)] = Field(3, ge=0, description="Later messages to summarise")
