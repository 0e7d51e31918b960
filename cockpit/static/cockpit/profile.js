// No event says that slow work has begun, so the page follows it for as long as the request lasts.
document.addEventListener("htmx:beforeSend", ({ target }) => {
  if (!target.matches("[data-slow]")) return;
  target.dataset.unsettled = "";
  document.dispatchEvent(new Event("emerge:changed"));
});
