// Lays out messages, with each tool's result under its call.

import { button, fill, h, marked } from "../dom.js";
import { counted, minute } from "../format.js";

const SHOWN_CHARACTERS = 4000;
const SPEAKERS = { user: "User", assistant: "Assistant", system: "System" };

/** Gives a function from a message to its elements. The message `target` is opened, with the word `mark` marked. */
export function conversation(target, mark) {
  const unanswered = new Map();
  return ({ message_id, role, timestamp, content, parts }) => {
    const wanted = message_id === target;
    const body = (selector, text) => longText(selector, text, wanted && mark);
    const time = () => h("time", { title: `${minute(timestamp)} UTC` }, timestamp.slice(11, 19));
    const folded = (label, text, line = text) => fold(label, line, () => body("pre", text), time(), wanted);

    const draw = (part) => {
      if (part.type === "tool_result") {
        const call = unanswered.get(part.call_id);
        unanswered.delete(part.call_id);
        const row = call ?? fold(`${part.tool_name ?? "Tool"} result`, part.text, () => null, time(), wanted);
        answer(row, part, () => body("pre.answer", part.text || "(no output)"), wanted);
        if (wanted) row.classList.add("target");
        return call ? null : row;
      }
      if (part.type === "tool_call") {
        // The first argument's value says what the call does, and its name only takes room.
        const row = folded(part.tool_name ?? "Tool", part.text, part.text.replace(/^\w+: /, ""));
        row.classList.add("call");
        if (part.call_id) unanswered.set(part.call_id, row);
        return row;
      }
      if (part.type !== "text") return part.text ? folded(part.type.replaceAll("_", " "), part.text) : null;
      if (part.provenance === "injected") return folded("injected", part.text);
      return h(
        `article.said.${role === "user" ? "user" : "agent"}`,
        h("header", h("strong", SPEAKERS[role] ?? role), time()),
        body("div.text", part.text),
      );
    };

    const elements = [content && folded(role, content), ...parts.map(draw)].filter(Boolean);
    if (wanted) for (const element of elements) element.classList.add("target");
    return elements;
  };
}

/** One line that opens. What is inside is built only then, which keeps a long session light. */
function fold(label, text, content, time, open) {
  const inside = h("div");
  const summary = h("summary", h("strong", label), h("code.grow", text.slice(0, 240)), time);
  const row = h("details.step", { sections: [content] }, summary, inside);
  row.ontoggle = () =>
    row.open &&
    fill(
      inside,
      row.sections.map((section) => section()),
    );
  if (open) expand(row);
  return row;
}

function answer(row, result, content, open) {
  row.sections.push(content);
  if (result.is_failure) {
    row.classList.add("failed");
    row.querySelector("time").before(h("span.badge.bad", "failed"));
  }
  if (open || row.open) expand(row);
}

function expand(row) {
  row.open = true;
  row.ontoggle();
}

function longText(selector, text, mark) {
  const at = mark ? text.toLowerCase().indexOf(mark.toLowerCase()) : -1;
  const shown = Math.max(SHOWN_CHARACTERS, at + SHOWN_CHARACTERS / 4);
  const start = at < 0 ? 0 : [...text.slice(0, at)].length;
  const upTo = (end) => (at < 0 ? text.slice(0, end) : marked(text.slice(0, end), [[start, start + [...mark].length]]));
  const more = () =>
    button(`Show ${counted(text.length - shown, "more character")}`, () => fill(element, upTo()), ".more");
  const element = h(selector, upTo(shown), text.length > shown && more());
  return element;
}
