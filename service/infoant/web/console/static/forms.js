// Small helps for forms. The pages work without them.
for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    button.textContent = (await copy(button.dataset.copy)) ? "Copied" : "Not copied";
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}

async function copy(text) {
  // Browsers give the clipboard only to https and to this machine.
  if (navigator.clipboard) return navigator.clipboard.writeText(text).then(() => true, () => false);
  const fill = (event) => (event.clipboardData.setData("text/plain", text), event.preventDefault());
  addEventListener("copy", fill, { once: true });
  return document.execCommand("copy");
}

for (const form of document.querySelectorAll("form[role=search]")) {
  // After Back, a browser would show the words of the later search above these results.
  addEventListener("pageshow", (event) => event.persisted && form.reset());
  // A magnet link's trackers may be too long for an address, and may hold a passkey.
  form.addEventListener("submit", () => {
    const box = form.elements.q;
    if (!/^\s*magnet:\?/i.test(box.value)) return;
    const topics = box.value.match(/\bxt(\.\d+)?=[^&]{0,100}/gi);
    box.value = topics ? `magnet:?${topics.slice(0, 4).join("&")}` : box.value.slice(0, 1000);
  });
}

// Back loads a page anew, but with what was typed. It must still count as the same form.
const ids = [...document.querySelectorAll("input[name=form_id]")];
const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
if (cameBack && history.state?.length === ids.length) ids.forEach((each, at) => (each.value = history.state[at]));
history.replaceState(ids.map((each) => each.value), "");
