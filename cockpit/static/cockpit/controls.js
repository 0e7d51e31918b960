// Toasts, confirmations, and what happens when a request fails.

const TOAST_MS = 6000;
const toasts = document.getElementById("toasts");
const dialog = document.getElementById("confirmation");

export function toast(text, kind = "bad") {
  const message = Object.assign(document.createElement("span"), { textContent: text });
  const close = Object.assign(document.createElement("button"), { className: "quiet", textContent: "Dismiss" });
  const line = Object.assign(document.createElement("p"), { className: `toast ${kind}` });
  close.dataset.dismiss = "";
  line.append(message, close);
  toasts.replaceChildren(line);
}

// A failure stays until it is dismissed.
new MutationObserver(() => {
  const good = toasts.querySelector(".good");
  if (good) setTimeout(() => good.remove(), TOAST_MS);
}).observe(toasts, { childList: true });

toasts.addEventListener("click", (event) => event.target.matches("[data-dismiss]") && toasts.replaceChildren());

// The button that agrees is named after the one that asked.
document.addEventListener("htmx:confirm", (event) => {
  const { question, elt, triggeringEvent, issueRequest } = event.detail;
  if (!question) return;
  event.preventDefault();
  const fields = elt.matches("[data-confirm-fields]") ? [...elt.querySelectorAll(".field [name]")] : [];
  const values = fields.filter((field) => field.value).map((field) => `\n${field.labels[0].textContent}: ${field.value}`);
  dialog.querySelector("#question").textContent = [question, values.join("")].filter(Boolean).join("\n");
  dialog.querySelector(".primary").textContent = (triggeringEvent?.submitter ?? elt).textContent.trim();
  dialog.returnValue = "";
  dialog.onclose = () => dialog.returnValue === "yes" && issueRequest(true);
  dialog.showModal();
});

// Only the cockpit's own replies are HTML. Any other is shown as text, and the form stays.
document.addEventListener("htmx:beforeSwap", (event) => {
  const { xhr } = event.detail;
  const isFragment = xhr.getResponseHeader("Content-Type")?.startsWith("text/html") && !/^\s*<!doctype/i.test(xhr.responseText);
  if (xhr.status < 400 || isFragment) return;
  event.detail.shouldSwap = false;
  const isJson = xhr.getResponseHeader("Content-Type")?.startsWith("application/json");
  toast(isJson ? JSON.parse(xhr.responseText).error : `Emerge answered with ${xhr.status}. Its output has the details.`);
});

document.addEventListener("htmx:sendError", () =>
  toast("Emerge did not answer. Once it is back, check whether that took effect before you try again."),
);

document.addEventListener("htmx:afterSettle", (event) => event.target.querySelector?.("[aria-invalid=true]")?.focus());

document.addEventListener("click", (event) => {
  const notice = event.target.closest("[data-close]")?.closest("[data-keep]");
  notice?.replaceWith(Object.assign(document.createElement("div"), { id: notice.id, hidden: true }));
});

document.addEventListener("click", async (event) => {
  const source = document.getElementById(event.target.dataset?.copy ?? "");
  if (!source) return;
  getSelection().selectAllChildren(source);
  // A page that came by plain HTTP from another machine has no navigator.clipboard.
  const copied = await navigator.clipboard?.writeText(source.textContent).then(() => true, () => false);
  if (copied || document.execCommand("copy")) toast("Copied.", "good");
  else toast("The browser would not copy it. It is selected, so copy it yourself.");
});

// A reply that cannot be fetched again names the address at which the page follows what comes of it.
document.addEventListener("htmx:afterSwap", (event) => {
  const address = event.target.dataset?.address;
  if (!address) return;
  history.replaceState(null, "", address);
  document.dispatchEvent(new Event("emerge:changed"));
});

// A filter goes into the address as it is typed or chosen, and the page follows the address.
for (const kind of ["input", "submit"]) {
  document.addEventListener(kind, (event) => {
    const form = event.target.closest("form.filters:not([hx-post])");
    if (!form) return;
    event.preventDefault();
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    history.replaceState(null, "", query.size ? `?${query}` : location.pathname);
    document.dispatchEvent(new Event("emerge:changed"));
  });
}
