// Builds the trees that the server renders text to. It takes from them only what can neither run nor load anything.

import { button, copyButton, h } from "../dom.js";
import { counted } from "../format.js";

const TAGS = new Set(
  `a blockquote code dd div dl dt em h1 h2 h3 h4 h5 h6 hr img li mark ol p pre s span strong table tbody td th thead tr
   ul`.split(/\s+/),
);
const ATTRIBUTES = {
  alt: /^/,
  title: /^/,
  start: /^\d+$/,
  href: /^(https?:\/\/|mailto:)/i,
  src: /^data:image\//,
  "data-number": /^\d+$/,
};

/** `showAll` is called when the user asks for what was left out of a long text. */
export function built(nodes, showAll) {
  return nodes.map((node) => {
    if (typeof node === "string") return node;
    const [selector, children, attributes] = node;
    if (selector === "p.left-out")
      return h(selector, button(`Show ${counted(attributes["data-characters"], "more character")}`, showAll));
    const element = h(TAGS.has(selector.split(".")[0]) ? selector : "span", built(children, showAll));
    for (const [name, value] of Object.entries(attributes))
      if (ATTRIBUTES[name]?.test(value)) element.setAttribute(name, value);
    if (selector === "a") Object.assign(element, { target: "_blank", rel: "noopener noreferrer" });
    if (selector === "img") element.onclick = () => element.classList.toggle("large");
    return selector === "pre.code"
      ? h(
          "div.snippet",
          element,
          copyButton("Copy", () => element.textContent, ".copy"),
        )
      : element;
  });
}

/** Scrolls the boxes around an element until it is in their middle, and leaves the window where it is. */
export function centreInBoxes(element) {
  for (let box = element.parentElement; box && !box.matches(".entry"); box = box.parentElement) {
    const [inner, outer] = [element.getBoundingClientRect(), box.getBoundingClientRect()];
    if (inner.top < outer.top || inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height / 3;
  }
}

/** What an entry is opened for: the best match, or else the cause of its failure. */
export const pointOf = (element) => element.querySelector("mark.best") ?? element.querySelector(".cause");
