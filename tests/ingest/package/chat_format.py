"""A format, as another package would write it: one JSON document for each chat."""

from agentlake.extending import (
    Format,
    Reader,
    Record,
    Session,
    Tally,
    Usage,
    message_of,
    parse_time,
    raw_record,
    text_part,
)


class ChatReader(Reader):
    record_types = ("user", "assistant")

    def type_of(self, record):
        return record.data["role"]

    def add(self, record):
        said = record.data
        parts = [text_part(said["text"])]
        yield message_of(self.numbered(record), parse_time(said["at"]), said["role"], parts, self.options(record))


class ChatTally(Tally):
    def observe(self, message):
        if tokens := raw_record(message).get("tokens"):
            where = {"message_id": message.id, "timestamp": message.timestamp}
            self.count(
                Usage(
                    key=message.id,
                    model="our-model",
                    output_tokens=tokens,
                    **where,
                    **raw_record(message).get("usage", {}),
                )
            )


class Chats(Format):
    name = "our-chat"
    patterns = ("*.chat",)
    unread = (("old/*.txt", "it is a chat of the first release"),)
    reader = ChatReader
    tally = ChatTally

    def recognises(self, source):
        return b'"chat_id"' in source.head

    def read(self, source, wanted):
        chat = source.document
        started = parse_time(chat["said"][0]["at"])
        yield Session(id=chat["chat_id"], source_agent=self.name, created_at=started, project=chat["folder"])
        yield from (Record(number, said) for number, said in enumerate(chat["said"], 1))
