// Keeps #page up to date. When something happens, the page fetches its own address and morphs
// into the reply, around whatever the person is working in.

const PAUSE_MS = 400;
const RECONNECT_MS = 1000;
// The daemon speaks every 10 s, and a sleeping laptop's socket can look open long after it died.
const SILENCE_MS = 25_000;
// Keeps "2 minutes ago" true.
const AGE_MS = 30_000;
// For a page that marks something with `data-unsettled`: it will change soon, with no event.
const UNSETTLED_MS = 1000;

const indicator = document.getElementById("connection");
const warning = document.getElementById("stale");
const usualWarning = [...(warning?.childNodes ?? [])];
const typedIn = new WeakSet();

let drawn = `${indicator?.dataset.after} ${indicator?.dataset.files}`;
let connected = false;
let failed = false;
let wanted = false;
let busy = false;
let ageing = null;

function showState() {
  const live = connected && !failed;
  const word = live ? "Live" : "Offline";
  if (indicator.textContent === word) return;
  indicator.textContent = word;
  indicator.className = `state ${live ? "good" : "bad"}`;
  warning.hidden = live;
  if (live) warning.replaceChildren(...usualWarning);
}

// Morphing

// The forms that hold something which would be lost with them: typed text, or a reply.
const formsInUse = () =>
  [...document.querySelectorAll("#page form[hx-post]")].filter(
    (form) => typedIn.has(form) || form.matches("[data-keep], .htmx-request"),
  );

// A form that the page no longer offers stays in sight, to be read and copied, until it is dismissed.
function keepAsLeftover(form) {
  const leftover = document.getElementById("leftover").content.firstElementChild.cloneNode(true);
  leftover.querySelector("button").onclick = () => leftover.remove();
  leftover.querySelector("fieldset").append(form);
  document.getElementById("leftovers").append(leftover);
  disarm(leftover);
  // The reply to a run may still be on its way.
  leftover.addEventListener("htmx:afterSettle", () => disarm(leftover));
}

function disarm(leftover) {
  for (const part of leftover.querySelectorAll("fieldset *")) {
    if (part.matches("button, select")) part.disabled = true;
    if (part.matches("input, textarea")) part.readOnly = true;
    for (const name of ["id", "for"].filter((name) => part.hasAttribute(name))) {
      part.setAttribute(name, `left-${part.getAttribute(name)}`);
    }
  }
}

function isLeftAlone(node, fresh) {
  if (!(node instanceof Element)) return false;
  if (node.matches("iframe")) return node.getAttribute("src") === fresh.getAttribute("src");
  return typedIn.has(node) || node.matches("[data-keep], .htmx-request");
}

function morphInto(fresh) {
  const page = document.getElementById("page");
  const focused = document.activeElement;
  const inUse = formsInUse();
  Idiomorph.morph(page, fresh.getElementById("page"), {
    callbacks: {
      beforeNodeMorphed: (node, freshNode) => !isLeftAlone(node, freshNode),
      // A button that left the page before its reply came could not show the reply's toast.
      beforeNodeRemoved: (node) => !node.matches?.("button.htmx-request, :has(button.htmx-request)"),
      // A <details> that has only just been added takes the server's word.
      beforeAttributeUpdated: (name, node) => !(name === "open" && node.matches("details") && node.firstChild),
    },
  });
  inUse.filter((form) => !form.isConnected).forEach(keepAsLeftover);
  if (document.activeElement !== focused) {
    const successor = document.getElementById(focused.id) ?? document.getElementById("main");
    (focused.isConnected ? focused : successor).focus({ preventScroll: true });
  }
  htmx.process(page);
  document.title = fresh.title;
  // Signing in again, in another tab, changes the CSRF token.
  if (fresh.body.hasAttribute("hx-headers")) {
    document.body.setAttribute("hx-headers", fresh.body.getAttribute("hx-headers"));
    Idiomorph.morph(document.querySelector(".account"), fresh.querySelector(".account"));
  }
}

// What a person is asked to confirm must not change behind the question.
const mustWait = () => document.hidden || document.querySelector("dialog[open]");

async function redraw() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(SILENCE_MS) });
  if (reply.redirected && formsInUse().length) {
    warning.textContent = "You are signed out. Sign in again in another tab, and what you typed here is kept.";
    throw new Error("The sign-in has lapsed.");
  }
  if (reply.redirected) return location.assign(reply.url);
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!fresh.getElementById("page")) throw new Error(`Emerge answered with ${reply.status}.`);
  if (mustWait()) wanted = true;
  else morphInto(fresh);
}

// One fetch at a time with a pause after it, so that a burst of events costs two.
async function catchUp() {
  if (!wanted || busy || mustWait()) return;
  wanted = false;
  busy = true;
  clearTimeout(ageing);
  try {
    await redraw();
    failed = false;
  } catch (error) {
    console.warn("The page could not be refreshed.", error);
    failed = wanted = true;
  }
  if (failed || connected) showState();
  refreshLater();
  setTimeout(() => {
    busy = false;
    catchUp();
  }, failed ? RECONNECT_MS : PAUSE_MS);
}

function refresh() {
  wanted = true;
  catchUp();
}

function refreshLater() {
  ageing = setTimeout(refresh, document.querySelector("[data-unsettled]") ? UNSETTLED_MS : AGE_MS);
}

// The socket

function connect() {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/live`);
  let silence = setTimeout(lose, SILENCE_MS);

  function lose() {
    clearTimeout(silence);
    socket.onmessage = socket.onclose = null;
    socket.close();
    connected = false;
    drawn = null;
    showState();
    // A socket is not told why it was refused. If the sign-in has lapsed, this finds out.
    refresh();
    setTimeout(connect, RECONNECT_MS);
  }

  socket.onclose = lose;
  socket.onmessage = (message) => {
    clearTimeout(silence);
    silence = setTimeout(lose, SILENCE_MS);
    connected = true;
    showState();
    const news = JSON.parse(message.data);
    const latest = `${news.last_event_id} ${news.files}`;
    // Only a page that shows tool calls or runs follows each of them.
    const activity = document.querySelector("[data-activity]")?.dataset.activity ?? news.activity;
    if (latest !== drawn || activity !== news.activity) refresh();
    drawn = latest;
  };
}

if (indicator) {
  document.addEventListener("input", (event) => event.target.form && typedIn.add(event.target.form));
  document.addEventListener("reset", (event) => typedIn.delete(event.target));
  document.addEventListener("htmx:beforeOnLoad", ({ detail }) => {
    if (detail.xhr.status >= 300) return;
    typedIn.delete(detail.elt.closest("form"));
    // The form's own change took it off the page, and the news of that came before the reply.
    if (detail.xhr.getResponseHeader("HX-Reswap") === "none") detail.elt.closest("#leftovers > *")?.remove();
  });
  document.addEventListener("emerge:changed", refresh);
  document.addEventListener("visibilitychange", catchUp);
  document.addEventListener("close", catchUp, { capture: true });
  refreshLater();
  connect();
}
