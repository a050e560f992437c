// A list of any length, of which only the stretch near the screen is in the page.
//
// Items come in chunks. One that is far away is an empty box of its height: measured if it has been shown, and guessed
// if not. When a guess turns out wrong, the browser's scroll anchoring keeps what is on the screen where it is.

import { failure, fill, h } from "../dom.js";

const CHUNK = 40;
const NEAR = "1600px 0px";

/**
 * `draw(items, signal)` gives their elements, and `height(item)` guesses one's. `root` is the box that scrolls, if the
 * window does not. `onshow` gets each chunk's element once it is filled.
 */
export function longList({ draw, height, root, onshow }) {
  const element = h("div");
  const chunks = [];
  const watcher = new IntersectionObserver(
    (changes) => {
      for (const {
        target: { chunk },
        isIntersecting,
      } of changes) {
        chunk.near = isIntersecting;
        if (isIntersecting) mount(chunk);
        else if (!chunk.held) unmount(chunk);
      }
    },
    { root, rootMargin: NEAR },
  );

  function mount(chunk) {
    if (chunk.mounting) return chunk.mounting.done;
    const mine = (chunk.mounting = new AbortController());
    const show = (content) => {
      if (chunk.mounting !== mine) return;
      fill(chunk.box, content).style.height = "";
      onshow?.(chunk.box);
    };
    const retry = () => ((chunk.mounting = null), mount(chunk));
    return (mine.done = draw(chunk.items, mine.signal).then(show, (error) => show(failure(error, retry))));
  }

  function unmount(chunk) {
    const { box } = chunk;
    // The user may still want to copy the selection, or to go on from the focus.
    if (box.contains(document.activeElement) || getSelection().containsNode(box, true)) return;
    chunk.mounting?.abort();
    chunk.mounting = null;
    const measured = box.getBoundingClientRect().height;
    if (!measured) return;
    box.style.height = `${measured}px`;
    fill(box);
  }

  /** Draws again what is on show, and the rest when it comes near. */
  function show(items) {
    const count = Math.ceil(items.length / CHUNK);
    for (const { box } of chunks.splice(count)) watcher.unobserve(box);
    for (let n = 0; n < count; n++) {
      const chunk = (chunks[n] ??= { box: h("div.chunk"), items: [] });
      const now = items.slice(n * CHUNK, (n + 1) * CHUNK);
      const changed = now.length !== chunk.items.length || now.some((item, at) => item !== chunk.items[at]);
      if (changed && !chunk.box.hasChildNodes())
        chunk.box.style.height = `${now.reduce((sum, item) => sum + height(item), 0)}px`;
      Object.assign(chunk, { items: now, mounting: null });
      watcher.observe(Object.assign(chunk.box, { chunk }));
    }
    fill(
      element,
      chunks.map(({ box }) => box),
    );
    return Promise.all(chunks.filter(({ near, box }) => near || box.hasChildNodes()).map(mount));
  }

  /** Puts an item into the page with enough around it to fill a screen, so that it can be scrolled to exactly. */
  async function reach(index) {
    const at = Math.floor(index / CHUNK);
    const around = chunks.slice(Math.max(at - 1, 0), at + 2);
    for (const chunk of around) chunk.held = (chunk.held ?? 0) + 1;
    await Promise.all(around.map(mount));
    setTimeout(() => around.forEach((chunk) => chunk.held--), 1000);
  }

  return { element, show, reach };
}
