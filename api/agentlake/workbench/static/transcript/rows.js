// How each kind of entry looks.

import { transcriptHref } from "../address.js";
import { fill, h, waiting } from "../dom.js";
import { clock, counted, duration, listed, minute, money, spent } from "../format.js";
import { built } from "./rendered.js";

const LINE_PIXELS = 27;
const OUTCOMES = { error: ["bad", "failed"], declined: ["warn", "declined"], unfinished: ["muted", "unfinished"] };

export const isSpoken = ({ kind }) => kind === "prompt" || kind === "reply";
export const isFailure = ({ use }) => use?.outcome === "error";

export function guessedHeight({ kind, size = 0 }) {
  return isSpoken({ kind }) ? (kind === "prompt" ? 90 : 16) + 22 * Math.ceil(size / 80) : LINE_PIXELS;
}

export function turnFacts({ duration_ms, calls, failures, interrupted, ...cost }) {
  const priced = cost.cost_usd !== null || cost.unpriced_tokens > 0;
  return [
    listed(duration_ms > 0 && duration(duration_ms), calls > 0 && counted(calls, "call"), priced && spent(cost)),
    failures > 0 && [" · ", h("span.bad", `${failures} failed`)],
    interrupted && " · interrupted",
  ];
}

/** As `claude-code/Explore` becomes `Subagent Explore`. */
export function childName({ kind, source_agent }) {
  const type = source_agent.split("/")[1];
  return kind === "fork" ? "Fork" : listed("Subagent", type !== "subagent" && type);
}

/**
 * The element of an entry, with `describe(entry)` for what the outline says of it, and `render(rendered, showAll)` for
 * its text. `inside` is where its body goes.
 */
export function row(entry, outline) {
  return isSpoken(entry) ? spoken(entry, outline) : folded(entry, outline);
}

function spoken({ kind }, { session }) {
  const [header, inside] = [h("header"), h("div.inside")];
  const describe = ({ turn, time }) => {
    if (kind === "reply") return fill(header, h("time", { title: minute(time) }, clock(time)));
    const name = turn ? `${session.kind === "subagent" ? "Brief" : "Turn"} ${turn.number}` : "Prompt";
    fill(header, h("strong", name), h("small.grow", turn && turnFacts(turn)), h("time", minute(time)));
  };
  const element = h(`article.entry.${kind}`, { tabIndex: -1 }, header, inside);
  return { element, inside, describe, render: ({ body }, showAll) => fill(inside, built(body, showAll)) };
}

function folded({ kind }, { parent }) {
  const [label, line, facts] = [h("strong"), h("span.line.grow"), h("span.facts")];
  const inside = h("div.inside", waiting());
  const element = h(`details.entry.step.${kind}`, h("summary", label, line, facts), inside);

  function describe(entry) {
    const { time, use, child, entries } = entry;
    const [style, word] = OUTCOMES[use?.outcome] ?? [];
    element.classList.toggle("failed", isFailure(entry));
    fill(
      facts,
      word &&
        h(
          `span.badge.${style}`,
          { title: use.error ?? "" },
          isFailure(entry) && use.exit_code ? `failed: exit ${use.exit_code}` : word,
        ),
      use?.duration_ms >= 1000 && h("small.roomy", duration(use.duration_ms)),
      child?.cost_usd > 0 && h("small", money(child.cost_usd)),
      h("time.roomy", { title: minute(time) }, clock(time)),
    );
    if (child) {
      fill(label, childName(child.session));
      fill(line, child.prompt);
    } else if (entries) {
      const count = (wanted) => entries.filter(({ kind }) => kind === wanted).length;
      fill(label, "Copied history");
      fill(
        line,
        `${counted(count("prompt"), "prompt")} and ${counted(count("call"), "call")}, which are not counted here`,
      );
    }
  }

  function render(rendered, showAll) {
    fill(label, rendered.label).title = rendered.label;
    fill(line, built(rendered.line ?? []));
    if (rendered.body) fill(inside, built(rendered.body, showAll));
  }

  /** The line above the entries of a subagent, or above copied ones. */
  function lead({ child }) {
    if (child)
      return h("p.lead", h("a", { href: transcriptHref(child.session.session_id) }, "Open it as a session of its own"));
    const origin = parent
      ? h("a", { href: transcriptHref(parent.session_id) }, "the parent session")
      : "an earlier session";
    return h("p.lead", "This was copied from ", origin, ", where it counts.");
  }

  return { element, inside, describe, render, lead };
}
