import json
from functools import partial
from zlib import crc32

from tests.ingest.formats.conversation import MISSING, SESSION, Specimen
from tests.ingest.formats.specimens.atif import save
from tests.support import transcripts as t

RESULTS = {"good": "", "bad": MISSING, "refused": "The user declined."}
LACKS = ("exit codes",)


def attributes(values):
    def wrapped(value):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return {"intValue" if isinstance(value, int) else "stringValue": text}

    return [{"key": name, "value": wrapped(value)} for name, value in values.items()]


def span(name, parent, start, end, values, trace=0, failed=False):
    return {
        "traceId": f"{trace + 1:032x}",
        "spanId": f"{crc32(name.encode()):016x}",
        "parentSpanId": f"{crc32(parent.encode()):016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(t.millis(start) * 10**6),
        "endTimeUnixNano": str(t.millis(end) * 10**6),
        "status": {"code": 2} if failed else {},
        "attributes": attributes(values),
    }


def export(spans):
    resource = {"attributes": attributes({"service.name": "our-agent", "process.working_directory": t.PROJECT})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}


def said(role, *parts):
    return {"role": role, "parts": [{"type": "text", "content": p} if isinstance(p, str) else p for p in parts]}


def chat(history, answer):
    spent = {
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.cache_read.input_tokens": 4,
        "gen_ai.usage.output_tokens": 5,
    }
    content = {"gen_ai.input.messages": history, "gen_ai.output.messages": [answer]}
    return {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-5", **spent, **content}


def genai(turn):
    """The agent's span repeats the sum, and only it names the conversation."""
    asked = [{"type": "tool_call", "id": c.id, "name": "bash", "arguments": {"command": c.command}} for c in turn.calls]
    history = [said("user", turn.prompt), said("assistant", *asked)]
    tools = {
        kind: {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "bash", "gen_ai.tool.call.result": result}
        | {"gen_ai.tool.call.id": turn.id(kind)}
        for kind, result in RESULTS.items()
    }
    agent = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.conversation.id": SESSION,
        "gen_ai.usage.input_tokens": 20,
    }
    return chat(history[:1], history[1]), tools, chat(history, said("assistant", turn.answer)), agent


def openinference(turn):
    """A tool's span has no call id."""
    spent = {"llm.model_name": "gpt-5", "llm.token_count.prompt": 10, "llm.token_count.completion": 5}
    first = {"openinference.span.kind": "LLM", **spent, "llm.output_messages.0.message.role": "assistant"}
    first |= {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": turn.prompt}
    second = first | {
        "llm.input_messages.1.message.role": "assistant",
        "llm.output_messages.0.message.content": turn.answer,
    }
    for number, call in enumerate(turn.calls):
        prefix = f"llm.output_messages.0.message.tool_calls.{number}.tool_call"
        first |= {f"{prefix}.id": call.id, f"{prefix}.function.name": "bash"}
        first[f"{prefix}.function.arguments"] = {"command": call.command}
    tools = {
        call.kind: {"openinference.span.kind": "TOOL", "tool.name": "bash", "input.value": {"command": call.command}}
        | {"output.value": RESULTS[call.kind]}
        for call in turn.calls[:3]
    }
    return first, tools, second, {"openinference.span.kind": "AGENT", "session.id": SESSION}


def spans(turn, convention=genai):
    first, tools, second, agent = convention(turn)
    own, root = partial(span, trace=turn.number), turn.id("agent")
    return [
        own(turn.id("first"), root, turn.at(0), turn.at(1), first),
        *(
            own(turn.id(k), root, turn.at(1 + n / 8), turn.at(3 + n / 8), tools[k], failed=n > 0)
            for n, k in enumerate(tools)
        ),
        own(turn.id("second"), root, turn.at(3.5), turn.at(4), second),
        own(root, "", turn.at(0), turn.at(4), agent),
    ]


def write_lines(folder, turns):
    return t.write_jsonl(folder / "traces.jsonl", [export([each]) for turn in turns for each in spans(turn)])


def write_document(folder, turns):
    return save(folder / "traces.json", export([each for turn in turns for each in spans(turn, openinference)]))


SPECIMENS = [Specimen("otel-genai", write_lines, lacks=LACKS), Specimen("openinference", write_document, lacks=LACKS)]
