// window.emerge, for a connector's panel. Each call asks the cockpit's page and gives a promise.
(() => {
  if (window.emerge) return;
  const waiting = new Map();
  let calls = 0;

  function ask(type, fields) {
    return new Promise((resolve, reject) => {
      if (parent === window) throw new Error("This panel works only on its connector's page in the cockpit.");
      waiting.set(++calls, { resolve, reject });
      parent.postMessage({ type, call: calls, ...fields }, "*");
    });
  }

  addEventListener("message", ({ source, data }) => {
    const asked = source === parent && data?.type === "emerge:reply" && waiting.get(data.call);
    if (!asked) return;
    waiting.delete(data.call);
    if (data.error) asked.reject(new Error(data.error));
    else asked.resolve(data.value);
  });

  window.emerge = Object.freeze({
    enqueue: (action) => ask("emerge:enqueue", { action }),
    dequeue: async (id) => ask("emerge:dequeue", { id: id instanceof Promise ? await id : id }),
    clear: () => ask("emerge:clear"),
    actionTypes: () => ask("emerge:action-types"),
  });

  new ResizeObserver(() => {
    parent.postMessage({ type: "emerge:resize", height: document.documentElement.offsetHeight }, "*");
  }).observe(document.documentElement);
})();
