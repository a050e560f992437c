"""Claude's token counts. Every record of a response repeats them, and one response can have several steps."""

from collections.abc import Iterator

import msgspec

from agentlake_ingest.formats.memo import Memo
from agentlake_ingest.formats.records import Json, Message, Usage
from agentlake_ingest.formats.tally import key_of
from agentlake_ingest.formats.values import RANDOM_ID, as_count, as_dollars, as_list, as_object, as_text, dig

_SENT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
#: The steps in which the response itself was written. Others, such as an advisor's, are not in its own counts.
_OWN_STEPS = ("message", "fallback_message")


class _Response(msgspec.Struct):
    key: str
    #: How many earlier ones of the session had the same id and size.
    repeat: int
    request: object
    is_sized: bool
    #: How many inputs, and how many prompts among them, came before its latest record.
    inputs: int = 0
    prompts: int = 0


class ClaudeUsage:
    """Some relays give every response the same id, so one is known by its id and the size of its prompt."""

    def __init__(self) -> None:
        #: The tally counts these up.
        self.inputs = self.prompts = 0
        #: Each id's latest size.
        self._latest = Memo[str, str]()
        self._by_size = Memo[str, _Response]()
        #: The latest report, which the next record usually just repeats.
        self._report: object = None

    def of(self, message: Message, record: Json, response: Json, *, echo: bool) -> Iterator[Usage]:
        usage, name = as_object(response.get("usage")), as_text(response.get("id"))
        if not usage or (report := (name or message.id, echo, self.inputs, usage)) == self._report:
            return
        self._report = report
        own, others = _steps(usage)
        key = self._key(name, own[0], record.get("requestId")) if name else key_of(message.id, message.timestamp)
        steps = [(f"{key} {number}" if number else key, step) for number, step in enumerate(own)]
        steps += [(f"{key} {step.get('type')} {number}", step) for number, step in enumerate(others)]
        for step_key, step in steps:
            model, written = as_text(response.get("model")), as_count(step.get("cache_creation_input_tokens"))
            is_first, own_model = step_key == key, as_text(step.get("model")) or model
            yield Usage(
                key=step_key,
                message_id=message.id,
                timestamp=message.timestamp,
                echo=echo,
                model=own_model,
                provider="anthropic",
                input_tokens=as_count(step.get("input_tokens")),
                cache_read_tokens=as_count(step.get("cache_read_input_tokens")),
                cache_write_tokens=written,
                output_tokens=as_count(step.get("output_tokens")),
                hour_tokens=min(written, as_count(dig(step, "cache_creation", "ephemeral_1h_input_tokens"))),
                web_searches=as_count(dig(usage, "server_tool_use", "web_search_requests")) * is_first,
                speed=as_text(step.get("speed") or (own_model == model and usage.get("speed"))),
                service_tier=as_text(usage.get("service_tier")),
                recorded_cost=as_dollars(record.get("costUSD")) if is_first else None,
            )

    def _key(self, name: str, step: Json, request: object) -> str:
        found = self._by_size.get(size := self._latest.get(name, ""))
        if not (found and self._goes_on(found, request)):
            sent = [as_count(step.get(field)) for field in _SENT]
            found = self._by_size.get(size := f"{name} {sent}")
            if not found or self._is_another(found, name, request):
                repeat = found.repeat + 1 if found else 0
                found = self._by_size[size] = _Response(f"{size} {repeat}", repeat, request, any(sent))
        found.inputs, found.prompts, self._latest[name] = self.inputs, self.prompts, size
        return found.key

    def _goes_on(self, latest: _Response, request: object) -> bool:
        """A call can end while the rest of its response still streams, and a proxy may give the size only then."""
        is_same_request = request == latest.request and bool(request or not latest.is_sized)
        return latest.inputs == self.inputs or (is_same_request and latest.prompts == self.prompts)

    def _is_another(self, known: _Response, name: str, request: object) -> bool:
        """For one with the same id and size. A random id is trusted to come again only in a copy."""
        return not RANDOM_ID.search(name) and (request != known.request or known.prompts != self.prompts)


def _steps(usage: Json) -> tuple[list[Json], list[Json]]:
    """The response's own steps, and the others. Each is a request, with its own model and size of prompt."""
    steps = [step for step in as_list(usage.get("iterations")) if type(step) is dict]
    own = [step for step in steps if step.get("type", "message") in _OWN_STEPS]
    others = [step for step in steps if step.get("type", "message") not in _OWN_STEPS]
    # The counts at the top are their sum, but after a fallback only those of the model that answered.
    is_whole = len(own) > 1 and (
        any(step.get("type") == "fallback_message" for step in own)
        or all(
            sum(as_count(step.get(field)) for step in own) == as_count(usage.get(field))
            for field in (*_SENT, "output_tokens")
        )
    )
    return own if is_whole else [usage], others
