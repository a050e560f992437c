// The outline beside a transcript: its turns, its failures and its subagents, to jump by.

import { here, keepSoon, transcriptHref } from "../address.js";
import { empty, fill, h, tabs } from "../dom.js";
import { clock, money, whole } from "../format.js";
import { longList } from "./long-list.js";
import { childName, isFailure, turnFacts } from "./rows.js";

const ITEM_PIXELS = 48;

/** Each list says which items of the transcript it has, and gives one's two lines and its place in the address. */
const LISTS = {
  Turns: {
    has: (item) => item.turn,
    nothing: "No prompts",
    lines: ({ turn }) => [
      [h("b.muted", turn.number), " ", turn.prompt || "An attachment"],
      turn.duration_ms ? turnFacts(turn) : clock(turn.started_at),
    ],
    place: ({ key }) => ({ at: key }),
  },
  Failures: {
    has: isFailure,
    nothing: "No call failed",
    lines: ({ use, time }) => [h("code", use.error), `${use.tool ?? "Tool"} · ${clock(time)}`],
    place: ({ message, call }) => ({ message, call }),
  },
  Subagents: {
    has: (item) => item.child,
    nothing: "No subagents or forks",
    lines: ({ child }) => [
      child.prompt ?? child.session.session_id,
      [childName(child.session), child.cost_usd > 0 && ` · ${money(child.cost_usd)}`],
    ],
    place: ({ key }) => ({ child: key }),
  },
};

/** The address of another place in the session that is on show, with the user's options and find. */
function placeHref(place) {
  const { session, records, plain, all, find, list } = here().params;
  return transcriptHref(session, { records, plain, all, find, list, ...place });
}

export function sidebar() {
  const names = Object.keys(LISTS);
  // However long the list is, Tab passes it in one step, and the arrow keys move within it.
  const onfocus = ({ relatedTarget }) => box.contains(relatedTarget) || (current ?? box.querySelector("a"))?.focus();
  const onkeydown = (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    const shown = [...box.querySelectorAll("a")];
    shown[shown.indexOf(document.activeElement) + by]?.focus();
  };
  const box = h("div.outline", { tabIndex: 0, onfocus, onkeydown });
  const chooser = tabs(names, (name) => (show(items, name), keepSoon()));
  let [items, chosen, list, links, current] = [[], null, null, null, null];

  function link(item) {
    const { lines, place } = LISTS[chosen];
    const [first, second] = lines(item);
    // The options may have changed since the link was drawn.
    const onclick = () => void (element.href = placeHref(place(item)));
    const element = h(
      "a.item.stacked",
      { href: placeHref(place(item)), onclick, tabIndex: -1 },
      h("span", first),
      h("small", second),
    );
    return element;
  }

  function show(now, wanted) {
    const name = names.includes(wanted) ? wanted : (chosen ?? names[0]);
    chooser.press(name);
    if (name !== chosen) {
      [links, current] = [new WeakMap(), null];
      const draw = async (some) => some.map((item) => links.get(item) ?? links.set(item, link(item)).get(item));
      list = longList({ draw, height: () => ITEM_PIXELS, root: box });
    }
    [items, chosen] = [now, name];
    for (const [n, each] of names.entries())
      fill(chooser.children[n], each, " ", h("small", whole(items.filter(LISTS[each].has).length)));
    const listed = items.filter(LISTS[name].has);
    list.show(listed);
    fill(box, listed.length ? list.element : empty(LISTS[name].nothing));
  }

  /** Marks the last listed item at or before that place in the transcript, and keeps it in sight. */
  async function follow(index) {
    const listed = items.slice(0, index + 1).filter(LISTS[chosen].has);
    if (listed.length) await list.reach(listed.length - 1);
    const now = links.get(listed.at(-1));
    if (now === current) return;
    if (current) current.ariaCurrent = null;
    if (!(current = now)) return;
    now.ariaCurrent = "location";
    const [inner, outer] = [now.getBoundingClientRect(), box.getBoundingClientRect()];
    if (inner.top < outer.top || inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height / 2;
  }

  return {
    element: h("aside", { ariaLabel: "Outline" }, chooser, box),
    show,
    follow,
    focus: () => box.focus(),
    list: () => chosen !== names[0] && chosen,
  };
}
