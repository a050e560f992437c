// The keys of a transcript, and the dialog that lists them.

import { h, modal } from "../dom.js";

/** Each binding is `[meaning, {key: action}]`. They work while `element` is on show and nothing is being typed. */
export function bindKeys(element, bindings) {
  const keysOf = (actions) => Object.keys(actions).map((key) => h("kbd", key));
  const help = () =>
    modal(
      "Keys",
      h(
        "dl.keys",
        all.map(([meaning, actions]) => [h("dt", keysOf(actions)), h("dd", meaning)]),
      ),
    );
  const all = [...bindings, ["This list", { "?": help }]];
  const actions = Object.assign({}, ...all.map(([, each]) => each));
  addEventListener("keydown", (event) => {
    const { key, ctrlKey, metaKey, altKey, target } = event;
    // The browser's own find would see only what is loaded. Pressed again in the field, the keys go to it.
    const name = (ctrlKey || metaKey) && !altKey ? key === "f" && "/" : (!altKey || !/^[A-Z]\w/.test(key)) && key;
    if (!element.isConnected || !Object.hasOwn(actions, name) || target.closest("input[type=search], select, dialog"))
      return;
    event.preventDefault();
    actions[name]();
  });
  return help;
}
