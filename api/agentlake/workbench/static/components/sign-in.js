// Asks for the token when it has changed under an open page. What was refused then goes on where it stood.

import { fill, h, modal } from "../dom.js";

let asking = null;

export const signIn = () => (asking ??= new Promise(ask).finally(() => (asking = null)));

function ask(resolve) {
  const input = h("input", { type: "password", required: true, autofocus: true });
  const note = h("p.muted", { role: "status" }, "The server needs its token again.");
  const onsubmit = async (event) => {
    event.preventDefault();
    const body = new URLSearchParams({ token: input.value });
    const response = await fetch("login", { method: "POST", body, redirect: "manual" }).catch(() => null);
    if (response?.type !== "opaqueredirect")
      return void fill(note, response ? "That is not the token." : "The server did not answer.");
    dialog.close();
  };
  const form = h("form.bar", { onsubmit }, h("label.bar.grow", "Token", input), h("button.primary", "Sign in"));
  const dialog = modal("Sign in", note, form);
  dialog.querySelector("header button").remove();
  dialog.addEventListener("close", resolve);
}
