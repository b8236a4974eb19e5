// Keeps the parts marked data-live up to date. The pages work without it.
const PAUSE_MS = 1500;
const source = location.origin + document.querySelector("main").dataset.source;
const rendered = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));

function update(part, fresh) {
  // A part that the server has not changed is left alone, with whatever has been typed into it.
  if (!fresh || fresh.innerHTML === rendered.get(part.id)) return;
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(part, true)) return;
  const link = part.contains(document.activeElement) && document.activeElement.href;
  rendered.set(part.id, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  [...part.querySelectorAll("a")].find((each) => each.href === link)?.focus({ preventScroll: true });
}

async function refresh() {
  if (!document.hidden) {
    const html = await fetch(source).then((reply) => reply.ok && reply.text()).catch(() => false);
    document.getElementById("offline").hidden = Boolean(html);
    const page = new DOMParser().parseFromString(html || "", "text/html");
    for (const id of rendered.keys()) update(document.getElementById(id), page.getElementById(id));
  }
  setTimeout(refresh, PAUSE_MS);
}

if (rendered.size) setTimeout(refresh, PAUSE_MS);
