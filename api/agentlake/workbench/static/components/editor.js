// CodeMirror, for SQL.

import * as cm from "../../vendor/codemirror/index.js";
import { STYLE_NONCE } from "../dom.js";
import { completions } from "./completion.js";

const support = await cm.languages.find(({ name }) => name === "PostgreSQL").load();
const [keywords] = cm.EditorState.create({ extensions: support }).languageDataAt("autocomplete", 0);
const inProse = ({ state, pos }) => /String|Comment/.test(cm.syntaxTree(state).resolveInner(pos, -1).name);

// The bundle exports no highlighting tags, but its themes are made of them.
const tags = cm.oneDarkHighlightStyle.specs.flatMap((spec) => spec.tag);
const highlighting = cm.HighlightStyle.define(
  ["keyword", "string", "number", "comment", "typeName"].map((name) => ({
    tag: tags.find((tag) => String(tag) === name),
    class: `sql-${name}`,
  })),
);

export function sqlEditor(onrun) {
  const run = () => {
    // Setting the selection closes the list of completions.
    view.dispatch({ selection: view.state.selection });
    onrun();
    return true;
  };
  const view = new cm.EditorView({
    extensions: [
      cm.Prec.highest(cm.keymap.of([{ key: "Mod-Enter", run }])),
      cm.basicSetup,
      support.language,
      support.language.data.of({ autocomplete: (context) => (inProse(context) ? null : completions(context)) }),
      support.language.data.of({
        autocomplete: (context) => (context.matchBefore(/\.\w*/) ? null : keywords(context)),
      }),
      cm.syntaxHighlighting(highlighting),
      cm.EditorView.lineWrapping,
      cm.placeholder("SELECT …"),
      cm.EditorView.cspNonce.of(STYLE_NONCE),
      cm.EditorView.contentAttributes.of({ "aria-label": "SQL" }),
    ],
  });
  return {
    element: view.dom,
    text: () => view.state.doc.toString(),
    selection: () => view.state.sliceDoc(view.state.selection.main.from, view.state.selection.main.to),
    setText: (insert) =>
      view.dispatch({
        changes: { from: 0, to: view.state.doc.length, insert },
        selection: { anchor: 0 },
        scrollIntoView: true,
      }),
    insert(text) {
      view.dispatch(view.state.replaceSelection(text));
      view.focus();
    },
  };
}
