// Turns the event stream into `emerge:changed` on the body, at most once in each pause.

const PAUSE_MS = 400;
const RECONNECT_MS = 3000;

const indicator = document.getElementById("connection");
let after = indicator.dataset.after;
let source = null;
let pending = null;

function show(state) {
  indicator.textContent = state;
  indicator.dataset.state = state.toLowerCase();
}

function changed() {
  pending ??= setTimeout(() => {
    pending = null;
    document.body.dispatchEvent(new Event("emerge:changed"));
  }, PAUSE_MS);
}

// A browser opens only six connections to a host, so a hidden tab gives its stream up.
function connect() {
  source?.close();
  if (document.hidden) return;
  source = new EventSource(`/api/events?after=${after}`);
  source.onopen = () => show("Live");
  source.onmessage = (event) => {
    after = event.lastEventId;
    changed();
  };
  source.onerror = () => {
    show("Reconnecting");
    if (source.readyState === EventSource.CLOSED) {
      // The stream was refused. If the sign-in has lapsed, the refresh leads to the sign-in page.
      changed();
      setTimeout(connect, RECONNECT_MS);
    }
  };
}

document.addEventListener("visibilitychange", connect);
connect();
