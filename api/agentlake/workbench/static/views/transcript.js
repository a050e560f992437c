// One session. It opens at a message, and reads further pages only as they are asked for.

import { ask, report } from "../api.js";
import { conversation } from "../components/conversation.js";
import { button, empty, failure, fill, h, loading } from "../dom.js";
import { counted, minute, shortPath, spent, whole } from "../format.js";
import { href, reportLink, transcriptHref } from "../links.js";

const PAGE = 200;
const LISTED_FAILURES = 50;

export async function view({ session, message, mark, offset, system }, signal) {
  const read = (place) => ask("transcript", { session, limit: PAGE, with_system: Boolean(system), ...place }, signal);
  const first = await read(message ? { around: message } : { offset: Number(offset) || 0 });
  if (!system && first.messages.some(({ role }) => role === "system")) {
    // The message asked for is one that further pages would not count.
    return view({ session, message, mark, system: "1" }, signal);
  }
  const list = pages(first, conversation(message, mark), (offset, limit) => read({ offset, limit }));
  requestAnimationFrame(() => {
    const target = list.querySelector(".target");
    (target?.querySelector("mark") ?? target)?.scrollIntoView({ block: "center" });
  });
  const { session_id, project, source_agent, created_at } = first.session;
  const jump = (label, changed) => h("a.button", { href: href("transcript", { session, system, ...changed }) }, label);
  return [
    h(
      "aside",
      h("h1", { title: project }, shortPath(project)),
      h("p.muted", `${source_agent} · ${minute(created_at)} UTC`, h("br"), h("code", session_id)),
      h(
        "div.bar",
        first.total > PAGE && [jump("Start", {}), jump("End", { offset: first.total - PAGE })],
        jump(`${system ? "Hide" : "Show"} system messages`, { message, system: !system && "1" }),
      ),
      facts(session_id, signal),
      relatives(first),
    ),
    first.total ? list : empty("This session has no messages to show"),
  ];
}

function pages(first, draw, read) {
  const unplaced = [...first.children];
  const drawn = ({ messages }) =>
    messages.flatMap((message, n) => {
      const day = message.timestamp.slice(0, 10);
      const heading = messages[n - 1]?.timestamp.startsWith(day) ? [] : [h("h3.day", day)];
      const begun = unplaced.filter(
        ({ created_at }) => created_at >= messages[0].timestamp && created_at <= message.timestamp,
      );
      for (const child of begun) unplaced.splice(unplaced.indexOf(child), 1);
      return [...heading, ...begun.map((child) => relative("a.branch", child, "↳ ")), ...draw(message)];
    });
  const further = (label, left, place) => {
    const holder = h("div.further");
    const load = async () => {
      fill(holder, h("div.loading", "Loading…"));
      try {
        await place(holder);
        offer();
      } catch (error) {
        fill(holder, failure(error, load));
      }
    };
    const offer = () => fill(holder, left() > 0 && button(`Show ${label} (${counted(left(), "message")} left)`, load));
    return offer();
  };
  let [start, end] = [first.offset, first.offset + first.messages.length];
  const earlier = further(
    "earlier",
    () => start,
    async (holder) => {
      const page = await read(Math.max(start - PAGE, 0), Math.min(start, PAGE));
      const anchor = holder.nextElementSibling;
      holder.after(...drawn(page));
      anchor.scrollIntoView({ block: "center" });
      start = page.offset;
    },
  );
  const later = further(
    "later",
    () => first.total - end,
    async (holder) => {
      holder.before(...drawn(await read(end, PAGE)));
      end += PAGE;
    },
  );
  return h("div.messages", earlier, drawn(first), later);
}

function facts(session, signal) {
  const about = (name, by) => ({ report: name, by, group: { session } });
  return loading(h("div"), async () => {
    const [summary, failed] = await Promise.all([
      report(about("sessions"), 1, signal),
      report(about("failures", []), LISTED_FAILURES, signal),
    ]);
    if (!summary.total) return null;
    const { messages, tool_calls, ...cost } = summary.records[0];
    const fact = (label, value, behind) => reportLink("a.item", behind, h("span.grow", label), h("b", value));
    const failedCall = ({ message_id, tool_name, error_signature }) =>
      h(
        "a.item",
        { href: transcriptHref(session, message_id), title: error_signature ?? "" },
        h("b", tool_name),
        h("code.grow", error_signature),
      );
    return h(
      "section.card",
      fact("Messages", whole(messages), about("activity", ["day"])),
      fact("Tool calls", whole(tool_calls), about("activity", ["day"])),
      fact("Estimated cost", spent(cost), about("cost", ["model"])),
      fact("Failed calls", whole(failed.total), about("failures", [])),
      failed.total > 0 && [
        h("h3", failed.total > LISTED_FAILURES ? "Latest failures" : "Failures"),
        failed.records.toReversed().map(failedCall),
      ],
    );
  });
}

function relative(selector, { session_id, source_agent, created_at }, lead) {
  return h(
    selector,
    { href: transcriptHref(session_id), title: session_id },
    h("span.grow", lead, source_agent),
    h("small", minute(created_at)),
  );
}

function relatives({ session: { parent_session_id: parent }, children }) {
  return (
    (parent || children.length > 0) &&
    h(
      "section.card",
      parent && [h("h3", "Parent"), h("a.item", { href: transcriptHref(parent) }, h("code.grow", parent))],
      children.length > 0 && [h("h3", "Subagents and forks"), children.map((child) => relative("a.item", child))],
    )
  );
}
