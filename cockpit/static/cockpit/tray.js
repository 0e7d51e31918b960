// The tray's keyboard behaviour, and refreshes that no event announces.

const tray = () => document.getElementById("tray");

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape" || !tray()?.contains(event.target)) return;
  tray().open = false;
  tray().querySelector("summary").focus();
});

// The button that was pressed is about to go, and the focus would go with it.
document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (!detail.successful || !tray()?.contains(detail.elt)) return;
  if (detail.elt.matches("[data-closes-tray]")) tray().open = false;
  tray().querySelector("summary").focus();
});

setInterval(() => {
  const hurried = document.querySelector("[data-refresh=soon]");
  const due = document.querySelector("[data-refresh]") && new Date().getSeconds() % 5 === 0;
  if (hurried || due) document.dispatchEvent(new Event("emerge:changed"));
}, 1000);
