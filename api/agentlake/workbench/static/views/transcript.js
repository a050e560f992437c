// One session, to read.
//
// In its address, `message` (with `part` or `call`) is an entry to open and `words` or `text` what to mark in it,
// `child` is a subagent to open, and `at` the entry at the top of the screen.

import { change, here, keepSoon } from "../address.js";
import { ask, generation } from "../api.js";
import { button, empty, fill, h, iconButton, menu, waiting } from "../dom.js";
import { exportMenu } from "../transcript/export.js";
import { finder } from "../transcript/finder.js";
import { heading } from "../transcript/heading.js";
import { bindKeys } from "../transcript/keys.js";
import { focusEntry, pathOf, places } from "../transcript/places.js";
import { reader } from "../transcript/reader.js";
import { pointOf } from "../transcript/rendered.js";
import { isFailure, isSpoken } from "../transcript/rows.js";
import { sidebar } from "../transcript/sidebar.js";

const OPTIONS = { all: "Open every call", plain: "Show text as it is stored", records: "Show the agent's own records" };

/** The entries that a link means. */
function targetsOf({ entries }, { message, part, call, child, words, text }) {
  if (child) return entries.filter(({ key }) => key === child);
  const inMessage = entries.filter((entry) => message && (entry.message === message || entry.result?.[0] === message));
  const tests = [
    (entry) => part && (entry.parts?.includes(part) || entry.result?.[1] === part),
    (entry) => call && entry.call === call,
    (entry) => (words || text) && isSpoken(entry),
    isFailure,
  ];
  return tests.map((test) => inMessage.filter(test)).find((some) => some.length) ?? inMessage;
}

export function create() {
  const reading = { options: {}, opened: new Map(), whole: new Set(), emphasis };
  const [top, column, notice] = [heading(), h("div.entries"), h("div")];
  const find = finder({
    search,
    nearest,
    redraw: () => main.show(outline),
    reach,
    present: (...shown) => view.present(...shown),
  });
  const boxes = Object.keys(OPTIONS).map((name) => h("input", { type: "checkbox", name, onchange: setOption }));
  const toolbar = h(
    "div.bar.toolbar",
    button("Outline", () => element.classList.toggle("outlined"), ".cramped"),
    find.element,
    button("Start", toStart, ".roomy"),
    button("End", toEnd, ".roomy"),
    menu(
      "View",
      boxes.map((box) => h("label.item", box, OPTIONS[box.name])),
    ),
    exportMenu(() => outline.session.session_id),
    h(
      "span.roomy",
      iconButton("?", "Keys", () => listKeys()),
    ),
  );
  const view = places(column, toolbar);
  const element = h("div.view.transcript", {
    onclick: ({ target }) => void (target.closest(".cramped, aside .tabs") || element.classList.remove("outlined")),
  });
  const content = h("div.reading", top.element, toolbar, notice, column);
  /** The reader and the sidebar of the session on show, its outline, and what that was read for. */
  let main, side, outline, read;
  /** The params of the link that led here, and the keys of the entries that it means. */
  let [pointed, targets] = [{}, []];

  const idOf = (key) => `${outline.session.session_id} ${key}`;
  const indexOf = (key) => main.items().findIndex((item) => item.key === key);

  function emphasis(id) {
    if (!id.startsWith(idOf(""))) return {};
    const key = id.slice(idOf("").length);
    const linked = targets.includes(key) && { open: true, target: true, words: pointed.words, substring: pointed.text };
    const found = find.emphasis(key);
    return { ...linked, ...found, ...(found && linked && { open: true, words: undefined }) };
  }

  /** By an entry's key, which may be among the copied ones. */
  function reach(key) {
    const copy = main.items().find(({ entries }) => entries?.some((entry) => entry.key === key));
    return main.reach(copy ? [copy.key, key] : [key]);
  }

  async function search(text) {
    const asked = { session: outline.session.session_id, text, records: reading.options.records };
    const found = new Set((await ask("find", asked)).map(String));
    const has = ({ message, parts = [null], result }) =>
      [...parts.map((part) => [message, part]), result].some((each) => found.has(String(each)));
    const keys = outline.entries.filter(has).map(({ key }) => key);
    // A match must be seen, also in an entry that the user has closed.
    for (const key of keys) if (!reading.opened.get(idOf(key))) reading.opened.delete(idOf(key));
    return keys;
  }

  function nearest(keys) {
    const from = outline.entries.findIndex(({ key }) => key === view.first()?.key);
    const later = new Set(outline.entries.slice(Math.max(from, 0)).map(({ key }) => key));
    return Math.max(
      keys.findIndex((key) => later.has(key)),
      0,
    );
  }

  /** To the next or the previous item of a kind. Each jump starts from where the last one ended. */
  let jumping = Promise.resolve();
  const jump = (by, fits) => () => (jumping = jumping.then(() => jumpNow(by, fits)).catch(() => {}));

  async function jumpNow(by, fits) {
    const [from, items] = [view.focused() ?? view.first(), main.items()];
    const at = from ? indexOf(pathOf(from)[0]) : 0;
    const item = by > 0 ? items.slice(at + 1).find(fits) : items.slice(0, at).findLast(fits);
    if (!item) return;
    if (isFailure(item)) reading.opened.set(idOf(item.key), true);
    const found = await reach(item.key);
    if (isFailure(item)) view.present(found);
    else view.putAt(found);
    focusEntry(found);
  }

  async function toStart() {
    if (!main.isEmpty()) focusEntry(await reach(main.items()[0].key));
    scrollTo(0, 0);
  }

  async function toEnd() {
    if (!main.isEmpty()) focusEntry(await reach(main.items().at(-1).key));
    scrollTo(0, document.documentElement.scrollHeight);
  }

  function setOption({ target }) {
    if (target.name === "all") reading.opened.clear();
    change({ [target.name]: target.checked && "1" }, { replace: true, place: state().place });
  }

  function state() {
    const [first, focused] = [scrollY > 0 && view.first(), view.focused()];
    // In the middle of a long jump there is nothing on the screen yet, and the last place stands.
    if (scrollY > 0 && !first) return { place: history.state };
    const path = first ? pathOf(first) : null;
    side.follow(path ? indexOf(pathOf(focused ?? first)[0]) : main.items().findIndex((item) => item.turn));
    // While the entry that a link points at is on the screen, the address goes on leading to just that.
    const atTarget = [...column.querySelectorAll(".target")].some(view.onScreen);
    const at = !atTarget && (path?.[0] ?? (targets.length > 0 && main.items()[0].key));
    const place = {
      path,
      offset: first && view.offsetOf(first),
      focus: focused && pathOf(focused),
      opened: [...reading.opened],
    };
    return { params: { ...here().params, at, find: find.input.value, list: side.list() }, place };
  }

  /** The outline is read again only for another session, option or snapshot, or for a message that it left out. */
  async function readOutline({ session = "", message }, signal) {
    const now = { session, records: reading.options.records, generation };
    if (JSON.stringify(now) === JSON.stringify(read) && (!message || targetsOf(outline, { message }).length)) return;
    const isOther = session !== read?.session && session !== outline?.session.session_id;
    if (isOther) fill(element, waiting());
    const answer = await ask("outline", { session, message, records: now.records }, signal);
    signal.throwIfAborted();
    if (isOther) [main, side, reading.opened] = [reader(reading), sidebar(), new Map()];
    [outline, read] = [answer, now];
  }

  async function comeBack({ path, offset, focus }) {
    const [first, focused] = [path && (await main.reach(path)), focus && (await main.reach(focus))];
    if (first) view.putAt(first, offset);
    else scrollTo(0, 0);
    if (focused) focusEntry(focused);
  }

  async function arrive({ at }) {
    const first = at && (await reach(at));
    const linked = [];
    for (const key of first ? [] : targets) linked.push(await reach(key));
    const shown = first || (linked.find(pointOf) ?? linked[0]);
    if (!shown) return scrollTo(0, 0);
    if (first) view.putAt(first);
    else view.present(shown);
    focusEntry(shown);
  }

  async function show(params, { signal, place, refresh }) {
    const isNew = !place && !refresh;
    reading.options = Object.fromEntries(boxes.map((box) => [box.name, (box.checked = Boolean(params[box.name]))]));
    await readOutline(params, signal);
    [pointed, targets] = [params, targetsOf(outline, params).map(({ key }) => key)];
    if (place?.opened) reading.opened = new Map(place.opened);
    if (isNew) for (const key of targets) reading.opened.delete(idOf(key));
    const missing = params.message && !targets.length;
    fill(notice, missing && h("p.notice", `This session has no message ${params.message}.`));
    await Promise.all([top.show(outline), main.show(outline)]);
    fill(column, main.isEmpty() ? empty("This session has no messages to show") : main.element);
    side.show(main.items(), params.list);
    fill(element, side.element, content);
    if (!refresh) find.input.value = params.find ?? "";
    await find.update();
    signal.throwIfAborted();
    if (!refresh) await (place ? comeBack(place) : arrive(params));
    keepSoon();
  }

  const listKeys = bindKeys(element, [
    ["The next or previous entry. Enter opens it", { j: () => view.step(1), k: () => view.step(-1) }],
    ["The next or previous turn", { t: jump(1, (item) => item.turn), T: jump(-1, (item) => item.turn) }],
    ["The next or previous failed call", { e: jump(1, isFailure), E: jump(-1, isFailure) }],
    ["Find in this session", { "/": () => (find.input.focus(), find.input.select()) }],
    ["The next or previous match", { n: () => find.move(1), N: () => find.move(-1) }],
    ["The outline, in which the arrows move", { o: () => (element.classList.add("outlined"), side.focus()) }],
    ["The start or the end", { Home: toStart, End: toEnd }],
  ]);
  return { element, show, state };
}
