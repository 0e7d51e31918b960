// Answers the panels on a connector's page. These four requests are all that a panel can make.
// It is no module, because it has to be listening before the first frame loads.
(() => {
  const HEIGHT = { least: 60, most: 900 };
  // Each request is an entry in the audit log, which a panel in a loop would fill.
  const MOST_A_MINUTE = 120;
  const recent = new WeakMap();
  let last = Promise.resolve();

  async function call(path, body) {
    const headers = JSON.parse(document.body.getAttribute("hx-headers"));
    const reply = await fetch(path, body && { method: "POST", headers, body: JSON.stringify(body) });
    const answer = await reply.json();
    if (!answer.ok) throw new Error(answer.error);
    if (body) document.dispatchEvent(new Event("emerge:changed"));
    return answer;
  }

  const requests = new Map([
    ["emerge:enqueue", async (panel, { action }) => (await call("/api/tray", { panel, action })).action.id],
    ["emerge:dequeue", async (panel, { id }) => (await call("/api/tray/remove", { panel, ids: [id] })).removed],
    ["emerge:clear", async (panel) => (await call("/api/tray/remove", { panel })).removed],
    ["emerge:action-types", async () => (await call("/api/action-types")).types],
  ]);

  function isTooBusy(frame) {
    const times = (recent.get(frame) ?? []).filter((time) => performance.now() - time < 60_000);
    recent.set(frame, times);
    return times.length >= MOST_A_MINUTE || !times.push(performance.now());
  }

  function show(frame, problem) {
    const line = frame.parentElement?.querySelector("[role=status]");
    if (line) line.textContent = problem && `This panel's request was refused. ${problem}`;
  }

  addEventListener("message", ({ source, data }) => {
    // The frame says which panel is asking. Nothing in the message is trusted for that.
    const frame = [...document.querySelectorAll("iframe[data-panel]")].find((each) => each.contentWindow === source);
    if (!frame) return;
    if (data?.type === "emerge:resize" && Number.isFinite(data.height)) {
      frame.height = Math.min(Math.max(Math.ceil(data.height), HEIGHT.least), HEIGHT.most);
    }
    const request = requests.get(data?.type);
    if (!request) return;
    const answer = (outcome) => {
      show(frame, outcome.error ?? "");
      source.postMessage({ type: "emerge:reply", call: data.call, ...outcome }, "*");
    };
    if (isTooBusy(frame)) return answer({ error: `A panel may ask ${MOST_A_MINUTE} times a minute.` });
    // One after another, so that clear() then enqueue() leaves what was enqueued.
    last = last
      .then(() => request(frame.dataset.panel, data))
      .then((value) => answer({ value }), (error) => answer({ error: error.message }));
  });
})();
