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

// On a phone, the filters would push the results off the screen.
if (matchMedia("(min-width: 52rem)").matches) document.querySelector("[data-open-if-wide]")?.setAttribute("open", "");

const notices = document.getElementById("notices");
notices.addEventListener("click", (event) => event.target.closest("[data-close]")?.parentNode.remove());
const showCloseButtons = () => notices.querySelectorAll("[data-close]").forEach((each) => (each.hidden = false));
showCloseButtons();

// A row's form acts without a new page, so that no other row comes to lie under the pointer.
for (const form of document.querySelectorAll("form[data-in-place]")) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    const button = form.querySelector("button");
    button.disabled = true;
    // The disabled button rules out a repeat. After Back, a click here is a new wish.
    form.elements.form_id.value = Math.random();
    const body = new URLSearchParams(new FormData(form));
    const html = await fetch(form.action, { method: "POST", body }).then((reply) => reply.text(), () => "");
    const result = new DOMParser().parseFromString(html, "text/html").querySelector(".result");
    if (!result) return form.submit(); // The page that this gives says what went wrong.
    button.replaceWith(Object.assign(document.createElement("span"), { className: "pill", textContent: form.dataset.inPlace }));
    notices.prepend(result);
    showCloseButtons();
  });
}
