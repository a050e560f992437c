// Shows the whole of one value.

import { copyButton, h, modal } from "../dom.js";
import { counted } from "../format.js";

const JSON_TOKENS = /"(?:[^"\\]+|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;

export function showCell(name, type, value) {
  if (value === null) return;
  const facts = h("span.muted.grow", `${type}, ${counted([...value].length, "character")}`);
  const text = h("pre.cell", { tabIndex: 0 }, isJson(value) ? indented(value) : value);
  modal(
    name,
    h(
      "div.bar",
      facts,
      copyButton("Copy", () => value),
    ),
    text,
  ).classList.add("wide");
}

function isJson(text) {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

/** Only the spacing changes. Parsing and printing would round large numbers, and drop repeated keys. */
function indented(json) {
  let depth = 0;
  const newLine = (step) => `\n${"  ".repeat((depth += step))}`;
  return json
    .match(JSON_TOKENS)
    .map((token) => {
      if (token === "{" || token === "[") return token + newLine(1);
      if (token === "}" || token === "]") return newLine(-1) + token;
      return token === "," ? token + newLine(0) : token === ":" ? ": " : token;
    })
    .join("");
}
