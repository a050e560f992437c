// The entries of one session, read as they come near. A subagent or copied history is another reader inside it.

import { keepSoon } from "../address.js";
import { ask, generation } from "../api.js";
import { empty, failure, fill } from "../dom.js";
import { longList } from "./long-list.js";
import { centreInBoxes, pointOf } from "./rendered.js";
import { guessedHeight, isSpoken, row } from "./rows.js";

const holdsEntries = ({ kind }) => kind === "child" || kind === "copy";

/** An outline's entries as they are listed: each with its turn or child, and each run of copied ones as one. */
function itemsOf({ entries, turns, children }) {
  const turnAt = new Map(turns.map((turn) => [turn.key, turn]));
  const childAt = new Map(children.map((child) => [child.session.session_id, child]));
  const items = [];
  for (const entry of entries) {
    const { key, time, copied } = entry;
    if (copied && items.at(-1)?.kind !== "copy") items.push({ key: `copy ${key}`, kind: "copy", time, entries: [] });
    if (copied) items.at(-1).entries.push(entry);
    else items.push({ ...entry, turn: turnAt.get(key), child: entry.kind === "child" ? childAt.get(key) : undefined });
  }
  return items;
}

/**
 * `reading` is what all the readers of a page share:
 *   options            `records`, `plain` and `all`, as the user has set them;
 *   opened, whole      a Map and a Set, by `idOf`, of what the user has opened or closed, and asked for in full;
 *   emphasis(id)       `{open, target, found, words, substring}`, for an entry that a link or a find points at.
 */
export function reader(reading) {
  const rows = new Map();
  const list = longList({ draw, height: guessedHeight, onshow: (box) => (aim(box), keepSoon()) });
  let outline = null;
  let items = [];

  const idOf = ({ key }) => `${outline.session.session_id} ${key}`;
  const emphasisOf = (item) => reading.emphasis(idOf(item));
  const isOpen = (item) =>
    reading.opened.get(idOf(item)) ?? Boolean(emphasisOf(item).open || (reading.options.all && !holdsEntries(item)));

  function rowOf(item) {
    if (!rows.has(item.key)) {
      const made = row(item, outline);
      made.element.key = item.key;
      made.element.ontoggle = () => {
        if (made.element.open === isOpen(made.item)) return;
        reading.opened.set(idOf(item), made.element.open);
        keepSoon();
        draw([made.item]).then(
          () => aim(made.element),
          (error) => fill(made.inside, failure(error)),
        );
      };
      rows.set(item.key, made);
    }
    const found = rows.get(item.key);
    if (found.item !== item) found.describe((found.item = item));
    return found;
  }

  /** What to ask the server for. A body that has come once is kept up to date, even while it is closed. */
  function wantedFor({ item, hasBody }) {
    const { turn, child, ...entry } = item;
    const open = isSpoken(item) || isOpen(item) || hasBody;
    const { words, substring } = open ? emphasisOf(item) : {};
    return { entry, open, whole: reading.whole.has(idOf(item)), words, substring };
  }

  async function draw(some, signal) {
    const drawn = some.map(rowOf);
    const styled = !reading.options.plain;
    const stale = drawn
      .filter(({ item }) => !holdsEntries(item))
      .map((each) => ({ each, wanted: wantedFor(each) }))
      .filter(({ each, wanted }) => each.shown !== (each.asked = JSON.stringify([wanted, styled])));
    const { session_id: session, project } = outline.session;
    const asked = { session, project, styled, wanted: stale.map(({ wanted }) => wanted) };
    const nested = drawn.filter(({ item }) => holdsEntries(item) && isOpen(item)).map(nest);
    const [answers] = await Promise.all([stale.length ? ask("entries", asked, signal) : [], ...nested]);
    for (const [n, { each, wanted }] of stale.entries()) {
      // A later question has overtaken this one.
      if (each.asked !== JSON.stringify([wanted, styled])) continue;
      Object.assign(each, { shown: each.asked, hasBody: wanted.open });
      each.render(answers[n], () => (reading.whole.add(idOf(each.item)), draw([each.item])));
    }
    for (const { item, element } of drawn) {
      for (const name of ["target", "found"]) element.classList.toggle(name, Boolean(emphasisOf(item)[name]));
      if (!isSpoken(item)) element.open = isOpen(item);
    }
    return drawn.map(({ element }) => element);
  }

  async function nest(holder) {
    const { item } = holder;
    const { records } = reading.options;
    holder.inner ??= reader(reading);
    if (item.child && holder.read !== `${generation} ${records}`) {
      holder.outline = await ask("outline", { session: item.key, records });
      holder.read = `${generation} ${records}`;
    }
    await holder.inner.show(holder.outline ?? outline, item.entries);
    fill(
      holder.inside,
      (holder.leading ??= holder.lead(item)),
      holder.inner.isEmpty() ? empty("It has no messages") : holder.inner.element,
    );
  }

  /** An entry that has not changed stays the same object, and so keeps its element. */
  async function show(now, entries) {
    if (now !== outline) {
      const before = new Map(items.map((item) => [item.key, item]));
      const same = (item) => before.has(item.key) && JSON.stringify(before.get(item.key)) === JSON.stringify(item);
      [outline, items] = [now, (entries ?? itemsOf(now)).map((item) => (same(item) ? before.get(item.key) : item))];
    }
    await list.show(items);
  }

  /** The element at a path of keys, each inside the one before, once it is in the page. The nearest, if it has gone. */
  async function reach([key, ...rest]) {
    const index = items.findIndex((item) => item.key === key);
    if (index < 0) return null;
    if (rest.length) reading.opened.set(idOf(items[index]), true);
    await list.reach(index);
    const [element] = await draw([items[index]]);
    return (rest.length && (await rows.get(key).inner?.reach(rest))) || element;
  }

  return { element: list.element, show, reach, items: () => items, isEmpty: () => !items.length };
}

/** Each box of output that is new to the page is scrolled to its error or its match. */
function aim(container) {
  for (const inside of container.querySelectorAll(".entry > .inside")) {
    const point = !inside.querySelector(".entry") && pointOf(inside);
    if (point && !point.closest(".inside > *").scrollTop) centreInBoxes(point);
  }
}
