// Finds text in the whole of a session, whatever is loaded or folded.

import { keepSoon } from "../address.js";
import { fill, h, iconButton } from "../dom.js";
import { whole } from "../format.js";

const TYPING_MS = 250;

/**
 * `search(text)` gives the keys of the entries that have it, in order, and `nearest(keys)` the place among them to
 * begin at. `redraw()` marks them. `reach(key)` gives an entry's element, and `present(element, mark)` shows it.
 */
export function finder({ search, nearest, redraw, reach, present }) {
  const input = h("input.grow", {
    type: "search",
    ariaLabel: "Find in this session",
    placeholder: "Find in this session",
  });
  const count = h("small", { role: "status" });
  let found = { text: "", keys: [], at: -1, mark: 0 };
  let typing;

  /** Marks what the field has, and stays where it is. */
  async function update() {
    clearTimeout(typing);
    const text = input.value.trim();
    let keys;
    try {
      keys = text ? await search(text) : [];
    } catch (error) {
      return void fill(count, h("span.bad", { title: error.message }, "The search failed"));
    }
    if (text !== input.value.trim()) return;
    found = {
      text,
      keys,
      has: new Set(keys),
      at: text === found.text ? keys.indexOf(found.keys[found.at]) : -1,
      mark: 0,
    };
    tell();
    await redraw();
  }

  function tell(marks = 0) {
    const { text, keys, at, mark } = found;
    const place = `${at < 0 ? "" : `${whole(at + 1)} of `}${whole(keys.length)} ${keys.length === 1 ? "entry" : "entries"}`;
    fill(count, text && (keys.length ? `${place}${marks > 1 ? `, match ${mark + 1} of ${marks}` : ""}` : "Not found"));
  }

  async function marksAt(at) {
    found.at = at;
    await redraw();
    const element = await reach(found.keys[at]);
    return [element, [...element.querySelectorAll("mark:not(.rest)")]];
  }

  /** Goes through the matches in an entry, and then on to the next entry. */
  async function move(by) {
    if (input.value.trim() !== found.text) await update();
    const mine = found;
    const { keys, at } = mine;
    if (!keys.length) return;
    let [element, marks] = await marksAt(at < 0 ? nearest(keys) : at);
    mine.mark = at < 0 ? 0 : mine.mark + by;
    if (at >= 0 && !marks[mine.mark] && mine === found) {
      [element, marks] = await marksAt((at + by + keys.length) % keys.length);
      mine.mark = by > 0 ? 0 : marks.length - 1;
    }
    if (mine !== found) return;
    document.querySelector("mark.current")?.classList.remove("current");
    marks[mine.mark]?.classList.add("current");
    present(element, marks[mine.mark]);
    tell(marks.length);
  }

  // Each move starts from where the last one ended, however quickly they are asked for.
  let moving = Promise.resolve();
  const queue = (by) =>
    (moving = moving.then(() => move(by)).catch(() => fill(count, h("span.bad", "The search failed"))));

  input.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => input.value.trim() !== found.text && queue(1), TYPING_MS);
    keepSoon();
  };
  input.onkeydown = (event) => {
    if (event.key === "Enter") queue(event.shiftKey ? -1 : 1);
    if (event.key !== "Escape") return;
    event.preventDefault();
    input.blur();
  };
  const buttons = [iconButton("↑", "Previous match", () => queue(-1)), iconButton("↓", "Next match", () => queue(1))];
  return {
    element: h("div.bar.finder", { role: "search" }, input, count, buttons),
    input,
    update,
    move: queue,
    emphasis: (key) =>
      found.has?.has(key) && { found: true, substring: found.text, open: key === found.keys[found.at] },
  };
}
