// A field for each `$name` in the statement, which makes a saved query a small form.

import { fill, h } from "../dom.js";

const PIECES = /'[^']*'?|"[^"]*"?|--.*|\/\*[^]*?(?:\*\/|$)|\$(\w*)\$[^]*?(?:\$\1\$|$)|(?<![\w$])\$([A-Za-z_]\w*)/g;

const namesIn = (sql) => [...new Set([...sql.matchAll(PIECES)].map(([, , name]) => name).filter(Boolean))];

export function parameterBar({ onchange, onrun }) {
  const fields = new Map();
  const element = h("div.bar.strip.parameters");
  const onkeydown = ({ key }) => void (key === "Enter" && onrun());
  const field = (name) => {
    if (!fields.has(name))
      fields.set(name, h("label.bar", h("code", `$${name}`), h("input", { oninput: onchange, onkeydown })));
    return fields.get(name);
  };
  return {
    element,
    show(sql, values = {}) {
      for (const [name, value] of Object.entries(values)) field(name).control.value = value;
      element.hidden = !fill(element, namesIn(sql).map(field)).hasChildNodes();
    },
    /** Those that a statement names, each as text. */
    values: (sql) => Object.fromEntries(namesIn(sql).map((name) => [name, field(name).control.value])),
  };
}
