// Who is signed in.

import { archive } from "../archive.js";
import { button } from "./controls.js";
import { h } from "./dom.js";
import { ask } from "./notices.js";

const ROLES = {
  reader: "You can search, view, and export hits and shared collections.",
  editor: "You can search, change labels and regions, and keep and publish collections.",
  admin: "You can search and edit, and add to, erase from and export the whole archive.",
};

/** Returns nothing where the archive has no users. */
export function accountButton() {
  const { user, role, can_sign_out: canSignOut } = archive;
  if (!user) return null;
  const content = [
    h("p", {}, `You have the role ${role}. ${ROLES[role]}`),
    h("p", { class: "quiet" }, "What you search, view, export and change is logged."),
  ];
  const verb = canSignOut ? "Sign out" : undefined;
  const open = () => ask(`Signed in as ${user}`, content, verb, signOut);
  const element = button("", open, {
    icon: "user",
    class: "bare account",
    title: "Your account",
  });
  element.append(h("span", { class: "wide" }, user), h("span", { class: "pill wide" }, role));
  return element;
}

async function signOut() {
  await fetch("/sign-out", { method: "POST" });
  // Without the fragment, which may hold a patient's id, for the next person to see.
  location.replace("/");
}
