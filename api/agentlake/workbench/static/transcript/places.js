// Where the user is in a transcript, and the ways to move from there.

import { centreInBoxes, pointOf } from "./rendered.js";

const MARGIN = 8;

/** The keys of an entry and of those that it is inside, the outermost first. */
export function pathOf(element) {
  const outer = element.parentElement.closest(".entry");
  return [...(outer ? pathOf(outer) : []), element.key];
}

export const focusEntry = (element) =>
  (element.querySelector(":scope > summary") ?? element).focus({ preventScroll: true });

/** `toolbar` stays at the top of the window, over the entries in `column`. */
export function places(column, toolbar) {
  const top = () => Number.parseFloat(getComputedStyle(toolbar).top) + toolbar.offsetHeight + MARGIN;
  const entries = () =>
    [...column.querySelectorAll(".entry")].filter((each) => !each.parentElement.closest(".step:not([open])"));

  function onScreen(element) {
    const box = element.getBoundingClientRect();
    return box.bottom > top() + 1 && box.top < innerHeight;
  }

  /** The first entry on the screen, or the one inside it that is. */
  function first() {
    const shown = entries().filter(onScreen);
    return shown.find((each, n) => each.getBoundingClientRect().top >= top() - 1 || !each.contains(shown[n + 1]));
  }

  /** The one that has the focus, if that can be seen. */
  function focused() {
    const element = document.activeElement.closest(".entry");
    return element && column.contains(element) && onScreen(element) ? element : null;
  }

  const offsetOf = (element) => element.getBoundingClientRect().top - top();
  const putAt = (element, offset = 0) => scrollBy(0, offsetOf(element) - offset);

  /** Shows an entry from its start if its point then fits on the screen, and otherwise its point. */
  function present(element, point = pointOf(element)) {
    const room = innerHeight - top();
    if (point) centreInBoxes(point);
    const depth = point ? point.getBoundingClientRect().top - element.getBoundingClientRect().top : 0;
    const lead = Math.max(Math.min((room - element.offsetHeight) / 2, room / 5), 0);
    putAt(element, Math.min(lead, room * 0.8 - depth));
  }

  /** Moves the focus by one entry. */
  function step(by) {
    const [all, from] = [entries(), focused()];
    const next = from ? all[all.indexOf(from) + by] : first();
    if (!next) return;
    focusEntry(next);
    const below = next.getBoundingClientRect().bottom + MARGIN - innerHeight;
    // As little as brings it all in sight, and never past its start.
    scrollBy(0, Math.min(offsetOf(next), Math.max(below, 0)));
  }

  return { first, focused, onScreen, offsetOf, putAt, present, step };
}
