// Keeps the parts marked data-live up to date. The pages work without it.
// Nodes are changed in place, so that a click, the focus and a selection all survive.
const PAUSE_MS = 1500;
const source = location.origin + document.querySelector("main").dataset.source;
let isPressed = false;
let pointedAt = null;

function update(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue && !isSelected(node)) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.matches("input:not([type=hidden]), input[name=form_id], textarea, select")) return;
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  updateChildren(node, fresh);
}

function updateChildren(parent, fresh) {
  const wanted = [...fresh.childNodes];
  const keys = new Set(wanted.map(keyOf));
  const old = [...parent.childNodes];
  old.filter((each) => !keys.has(keyOf(each))).forEach((each) => each.remove());
  let next = parent.firstChild;
  for (const child of wanted) {
    // White space may pile up where a row has gone. It is no reason to make the next row anew.
    while (next && !isElement(next) && isElement(child)) next = removed(next);
    if (next && keyOf(next) === keyOf(child)) {
      update(next, child);
      next = next.nextSibling;
    } else {
      parent.insertBefore(child, next);
    }
  }
  while (next) next = removed(next);
}

const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || ""}`;
const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

async function refresh() {
  if (!document.hidden) {
    const headers = { Accept: "text/html", "X-Refresh": "1" };
    const reply = await fetch(source, { headers }).catch(() => null);
    if (reply?.redirected) return location.assign(reply.url); // the session has ended
    const html = reply?.ok && (await reply.text().catch(() => ""));
    document.getElementById("offline").hidden = Boolean(html);
    const page = new DOMParser().parseFromString(html || "", "text/html");
    const before = pointedAt?.getBoundingClientRect().top;
    for (const part of isPressed ? [] : document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      if (fresh) update(part, fresh);
    }
    // What is under the pointer stays there, even if a line has come or gone above it.
    if (pointedAt?.isConnected) scrollBy(0, pointedAt.getBoundingClientRect().top - before);
  }
  setTimeout(refresh, PAUSE_MS);
}

addEventListener("pointermove", (event) => (pointedAt = event.target.closest?.("a, button")));
addEventListener("wheel", () => (pointedAt = null), { passive: true });
// Nothing may move between a press and its release.
addEventListener("pointerdown", () => (isPressed = true));
for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(name, () => setTimeout(() => (isPressed = false), 100));
}
if (document.querySelector("[data-live]")) setTimeout(refresh, PAUSE_MS);
