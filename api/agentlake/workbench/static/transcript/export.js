// Saves the session on show as a file.

import { saveFile } from "../api.js";
import { button, failure, fill, h, menu } from "../dom.js";
import { ZONE } from "../format.js";

const FORMATS = [
  ["html", "html", "Web page", "One file with everything, to hand on"],
  ["markdown", "md", "Markdown", "Without images"],
  ["openai", "openai.jsonl", "OpenAI messages", "Without subagents, thinking or tools' images"],
  ["anthropic", "anthropic.jsonl", "Anthropic messages", "Without subagents or unsigned thinking"],
  ["atif", "json", "ATIF trajectory", "With tokens and cost, without images"],
];

/** `sessionId()` says which session that is. */
export function exportMenu(sessionId) {
  const [anonymise, status] = [h("input", { type: "checkbox" }), h("div", { role: "status" })];
  let saving = false;

  async function save(format, suffix) {
    if (saving) return;
    saving = true;
    fill(status, h("p.aside", "Exporting…"));
    const session = sessionId();
    try {
      const name = `${session.replace(/[^\w-]+/g, "-").slice(0, 120)}.${suffix}`;
      await saveFile("export", { session, format, anonymise: anonymise.checked, tz: ZONE }, name);
      fill(status);
      if (element.contains(document.activeElement)) element.firstChild.focus();
      element.open = false;
    } catch (error) {
      fill(status, failure(error));
      element.open = true;
    }
    saving = false;
  }

  const element = menu(
    "Export",
    h("label.item", anonymise, "Hide e-mail addresses and home folders"),
    FORMATS.map(([format, suffix, label, note]) =>
      button([h("span", label), h("small", note)], () => save(format, suffix), ".item.stacked"),
    ),
    h("p.aside", "Secrets that are recognised are always replaced."),
    status,
  );
  return element;
}
