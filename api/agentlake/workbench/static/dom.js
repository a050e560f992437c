// Builds elements. Text only ever becomes a text node, here and so everywhere.

// Escapes would be invisible, and the bidirectional controls would reorder what is around them.
const CONTROLS = /[\0-\b\v\f\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

export const STYLE_NONCE = document.querySelector("meta[name=style-nonce]").content;

/** The text with its control characters spelled out. */
export function printable(text) {
  return text.replace(CONTROLS, (control) => {
    const code = control.charCodeAt(0).toString(16);
    return code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
  });
}

/** `h("a.quiet", {href}, "text", [more])`. The properties are optional; null and false are no children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  return Object.assign(fill(element, children), properties);
}

export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child != null && child !== false);
  element.replaceChildren(...shown.map((child) => (child instanceof Node ? child : printable(String(child)))));
  return element;
}

export function button(label, onclick, style = "") {
  return h(`button${style}`, { type: "button", onclick }, label);
}

/** `options` are values, or pairs of a value and its label. */
export function select(ariaLabel, options, value, onchange) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    { ariaLabel, value, onchange: (event) => onchange(event.target.value) },
    pairs.map(([key, label]) => h("option", { value: key }, label)),
  );
}

export function copyButton(label, text) {
  return button(label, async ({ target }) => {
    // A page that is reached over plain HTTP from another machine has no clipboard.
    if (!navigator.clipboard) return void prompt("Copy this:", text());
    await navigator.clipboard.writeText(text());
    fill(target, "Copied");
    setTimeout(() => fill(target, label), 1200);
  });
}

/** Buttons that each put their own content into `panel`. */
export function tabs(panel, contents) {
  const buttons = Object.entries(contents).map(([label, content]) =>
    button(label, ({ target }) => {
      for (const each of buttons) each.ariaPressed = each === target;
      fill(panel, content());
    }),
  );
  buttons[0].click();
  return h("div.tabs", buttons);
}

/** The columns of `texts` are followed by those of `numbers`, which are set to the right. */
export function table(texts, numbers, rows) {
  const headings = [texts.map((text) => h("th", text)), numbers.map((text) => h("th.number", text))];
  const body = rows.map((cells) => h("tr", cells));
  return h("div.scrolls", h("table", h("thead", h("tr", headings)), h("tbody", body)));
}

export function modal(title, ...content) {
  const close = button("Close", () => dialog.close(), ".quiet");
  const dialog = h(
    "dialog",
    { ariaLabel: title, onclose: () => dialog.remove() },
    h("header", h("h2", title), close),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function empty(title, ...advice) {
  return h("div.empty", h("strong", title), h("p", advice));
}

export function failure(error, retry) {
  return h(
    "div.failure",
    { role: "alert" },
    h("pre", error.message),
    error.hint && h("p", error.hint),
    error.code === "timeout" && h("p", h("a", { href: "#/settings" }, "Change the time limit in Settings")),
    retry && button("Try again", retry),
  );
}

/** Fills an element with what `load` gives, and shows the wait and any failure in its place. */
export function loading(element, load) {
  const attempt = async () => {
    fill(element, h("div.loading", { role: "status" }, "Loading…"));
    try {
      fill(element, await load());
    } catch (error) {
      if (error.name !== "AbortError") fill(element, failure(error, attempt));
    }
  };
  attempt();
  return element;
}

/** Replaces a list with a longer one only once that has come, so that the reader keeps the place. */
export function showMore(element, load) {
  const onclick = ({ target }) => {
    fill(target, "Loading…");
    load().then(
      (content) => fill(element, content),
      (error) => target.replaceWith(failure(error)),
    );
  };
  return button("Show more", onclick, ".more");
}

/** `spans` are ranges of code points. */
export function marked(text, spans) {
  const points = [...text];
  const cuts = [0, ...spans.flat(), points.length];
  return cuts.slice(1).map((end, n) => {
    const piece = points.slice(cuts[n], end).join("");
    return n % 2 ? h("mark", piece) : piece;
  });
}
