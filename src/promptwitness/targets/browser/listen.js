// Runs before the page's own scripts, and reports what their requests receive. The browser keeps no copy
// of a stream that a page stops reading, or that never ends.
(() => {
  const report = (...args) => window.__promptwitness(...args).catch(() => {});
  const begin = (url) => {
    const id = String(Math.random());
    return (text) => report(id, String(url), text);
  };
  const isText = (type) => !/^(image|audio|video|font)\/|javascript|css|wasm/.test(type || "");

  const fetchAsItWas = window.fetch;
  window.fetch = async function (...args) {
    const response = await fetchAsItWas.apply(this, args);
    if (response.body && isText(response.headers.get("content-type"))) {
      const tell = begin(response.url);
      const reader = response.clone().body.pipeThrough(new TextDecoderStream()).getReader();
      (async () => {
        for (let read; !(read = await reader.read()).done; ) tell(read.value);
      })().catch(() => {});
    }
    return response;
  };

  const sendAsItWas = XMLHttpRequest.prototype.send;
  XMLHttpRequest.prototype.send = function (...args) {
    let tell, told = 0;
    const onData = async () => {
      if (!this.status || !isText(this.getResponseHeader("content-type"))) return;
      tell ??= begin(this.responseURL);
      const body = this.response ?? "";
      const text = typeof body === "string" ? body
        : this.responseType === "json" ? JSON.stringify(body) : await new Response(body).text();
      if (body && text.length > told) tell(text.slice(told));
      if (body) told = text.length;
    };
    this.addEventListener("progress", onData);
    this.addEventListener("loadend", onData);
    return sendAsItWas.apply(this, args);
  };
})();
