// CodeMirror, for SQL.

import * as cm from "../../vendor/codemirror/index.js";
import { STYLE_NONCE } from "../dom.js";
import { completions } from "./completion.js";

const support = await cm.languages.find(({ name }) => name === "PostgreSQL").load();
const defaults = cm.EditorState.create({ extensions: cm.basicSetup });

// The bundle exports neither the commands of completion nor highlighting tags, but its keys and themes are made of them.
const completionKeys = defaults.facet(cm.keymap).find((keys) => keys.some(({ key }) => key === "Ctrl-Space"));
const completion = Object.fromEntries(completionKeys.map(({ key, run }) => [key, run]));
const tags = cm.oneDarkHighlightStyle.specs.flatMap((spec) => spec.tag);
const highlighting = cm.HighlightStyle.define(
  Object.entries({ keyword: "keyword", string: "string", number: "number", comment: "comment", typeName: "type" }).map(
    ([name, style]) => ({ tag: tags.find((tag) => String(tag) === name), class: style }),
  ),
);

/** Nothing is offered in a string or a comment, for a number or a parameter, or for a name that is being made up. */
function wantsNoHelp(context) {
  const inProse = /String|Comment/.test(cm.syntaxTree(context.state).resolveInner(context.pos, -1).name);
  return inProse || (!context.explicit && context.matchBefore(/(?:\b[Aa][Ss]\s+|\$|\b\d)\w*/));
}

/** `setting()` gives the source and dialect. */
export function sqlEditor({ setting, onrun, onsave, onchange }) {
  // Enter takes a completion only if the arrow keys have picked one. Otherwise it begins a line, as it was meant to.
  let picked = false;
  const pick = (key) => ({ key, run: () => (picked = completion[key](view)) });
  const command = (action) => () => {
    completion.Escape(view);
    action();
    return true;
  };
  const keys = [
    { key: "Mod-Enter", run: command(onrun) },
    { key: "Shift-Enter", run: command(onrun) },
    { key: "Mod-s", run: command(onsave) },
    { key: "Enter", run: () => (picked && completion.Enter(view)) || cm.insertNewlineAndIndent(view) },
    { key: "Tab", run: () => completion.Enter(view) || indent(view), shift: cm.indentLess },
    pick("ArrowDown"),
    pick("ArrowUp"),
  ];
  const autocomplete = (context) => (wantsNoHelp(context) ? null : completions(context, setting()));
  const view = new cm.EditorView({
    extensions: [
      cm.Prec.highest(cm.keymap.of(keys)),
      cm.basicSetup,
      support.language,
      support.language.data.of({ autocomplete }),
      cm.syntaxHighlighting(highlighting),
      cm.EditorView.lineWrapping,
      cm.placeholder("SELECT …"),
      cm.EditorView.cspNonce.of(STYLE_NONCE),
      cm.EditorView.contentAttributes.of({ "aria-label": "SQL", "aria-describedby": "editor-keys" }),
      cm.EditorView.updateListener.of(({ docChanged }) => {
        picked &&= !docChanged;
        if (docChanged) onchange();
      }),
    ],
  });
  const text = () => view.state.doc.toString();
  return {
    element: view.dom,
    text,
    statement: () => statement(view.state),
    setText(insert) {
      if (insert === text()) return;
      const changes = { from: 0, to: view.state.doc.length, insert };
      view.dispatch({
        changes,
        selection: { anchor: 0 },
        scrollIntoView: true,
        annotations: cm.isolateHistory.of("full"),
      });
    },
    insert(name) {
      view.dispatch(view.state.replaceSelection(name));
      view.focus();
    },
  };
}

function indent(view) {
  if (!view.state.selection.main.empty) return cm.indentMore(view);
  view.dispatch(view.state.replaceSelection("  "));
  return true;
}

/** What Run runs: the selection, or else the statement that the cursor is in or after. */
function statement(state) {
  const { from, to } = state.selection.main;
  if (from < to) return state.sliceDoc(from, to);
  const all = cm.ensureSyntaxTree(state, state.doc.length, 500)?.topNode.getChildren("Statement") ?? [];
  // The parser also ends a statement at what it does not understand, but only a semicolon really does.
  const ends = all.map((node) => node.to).filter((end) => state.sliceDoc(end - 1, end) === ";" && end < all.at(-1).to);
  const begins = (end) => all.find((node) => node.from >= end).from;
  const start = ends.findLast((end) => end < from && begins(end) <= from) ?? 0;
  const chosen = state.sliceDoc(
    start,
    ends.find((end) => end > start),
  );
  return start ? chosen.trimStart() : chosen;
}
