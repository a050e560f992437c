// Builds elements. Text only ever becomes a text node, here and so everywhere.

// Escapes and a lone carriage return would be invisible, and the bidirectional controls would reorder their neighbours.
const CONTROLS = /[\0-\b\v\f\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)/g;

export const STYLE_NONCE = document.querySelector("meta[name=style-nonce]").content;

/** The text with its control characters spelled out. */
export function printable(text) {
  return text.replace(CONTROLS, (control) => {
    const code = control.charCodeAt(0).toString(16);
    return control === "\r" ? "\\r" : code.length > 2 ? `\\u${code}` : `\\x${code.padStart(2, "0")}`;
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

/** An element that is there already stays untouched, and so keeps its focus and its scrolling. */
export function fill(parent, ...children) {
  const shown = children.flat(Infinity).filter((child) => child != null && child !== false);
  const kept = new Set(shown);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of shown) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child instanceof Node ? child : new Text(printable(String(child))), next);
  }
  return parent;
}

export function button(label, onclick, style = "") {
  return h(`button${style}`, { type: "button", onclick }, label);
}

/** A button that shows a sign in place of its name. */
export function iconButton(sign, name, onclick) {
  return h("button.quiet.icon", { type: "button", ariaLabel: name, title: name, onclick }, sign);
}

/** Makes a handler leave out the second click of a double click. */
export const single = (onclick) => (event) => event.detail > 1 || onclick(event);

/** `options` are values, or pairs of a value and its label. */
export function select(ariaLabel, options, onchange) {
  return choose(h("select", { ariaLabel, onchange: (event) => onchange(event.target.value) }), undefined, options);
}

/** A value that is not among the options is added to them, so that a select never shows another than the true one. */
export function choose(element, value, options = element.offered) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  if (value !== undefined && !pairs.some(([key]) => key === value)) pairs.push([value, `${value} (not found)`]);
  if (element.listed !== JSON.stringify(pairs))
    fill(
      element,
      pairs.map(([key, label]) => h("option", { value: key }, label)),
    );
  return Object.assign(element, { offered: options, listed: JSON.stringify(pairs), value: value ?? pairs[0]?.[0] });
}

export function copyButton(label, text, style) {
  const copy = async ({ target }) => {
    // A page that is reached over plain HTTP from another machine has no clipboard.
    if (!navigator.clipboard) return void prompt("Copy this:", text());
    await navigator.clipboard.writeText(text());
    fill(target, "Copied");
    setTimeout(() => fill(target, label), 1200);
  };
  return button(label, copy, style);
}

/** Buttons of which one is pressed. `press(name)` presses one without calling `onchoose`. */
export function tabs(names, onchoose) {
  const buttons = names.map((name) => button(name, () => (press(name), onchoose(name))));
  const press = (chosen) => buttons.forEach((each, n) => (each.ariaPressed = names[n] === chosen));
  press(names[0]);
  return h("div.tabs", { press }, buttons);
}

/** A button that drops a panel, which closes at Escape, and when the focus or a click goes elsewhere. */
export function menu(label, ...content) {
  const summary = h("summary.button", label);
  const onkeydown = (event) => {
    if (event.key !== "Escape") return;
    element.open = false;
    summary.focus();
  };
  const onfocusout = ({ relatedTarget }) => element.contains(relatedTarget) || (element.open = false);
  const element = h("details.menu", { onkeydown }, summary, h("div.card", { tabIndex: -1 }, content));
  element.addEventListener("focusout", onfocusout);
  return element;
}

export function modal(title, ...content) {
  const close = button("Close", () => dialog.close(), ".quiet");
  const header = h("header", h("h2", title), close);
  const dialog = h("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, header, content);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const waiting = (words = "Loading…") => h("div.loading", { role: "status" }, words);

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

/**
 * An element that shows something read from the server, with `load(asked, read, draw)`.
 * What it has stays until the new answer has come, and for good if question and answer are the same as before.
 */
export function region(selector, waitingWords) {
  let latest, drawn;
  const load = async (asked, read, draw) => {
    const mine = (latest = {});
    element.ariaBusy = drawn !== undefined && drawn.asked !== JSON.stringify(asked);
    if (!drawn) fill(element, waiting(waitingWords));
    try {
      const answer = await read(asked);
      const now = { asked: JSON.stringify(asked), answer: JSON.stringify(answer) };
      if (mine === latest && (now.asked !== drawn?.asked || now.answer !== drawn.answer)) {
        const content = await draw(answer);
        if (mine === latest) show(content, now);
      }
    } catch (error) {
      if (mine === latest && error.name !== "AbortError") show(failure(error, () => load(asked, read, draw)));
    }
    if (mine === latest) element.ariaBusy = false;
  };
  const show = (content, now) => {
    const focus = focusKey(element);
    fill(element, content);
    refocus(element, focus);
    drawn = now;
  };
  const element = h(selector, { load });
  return element;
}

const keyOf = (element) => element.key ?? element.getAttribute("href");

/** What tells the focused link or button from the others in `parent`, also once they have all been built anew. */
export const focusKey = (parent) => (parent.contains(document.activeElement) ? keyOf(document.activeElement) : null);

export function refocus(parent, key) {
  if (key)
    [...parent.querySelectorAll("a, button")].find((each) => keyOf(each) === key)?.focus({ preventScroll: true });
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
