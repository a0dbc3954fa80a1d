// Keeps the browser's address in step with the server's, and tells the server of Back and Forward.

let steps = 0;
let returns = 0;

function render({ model }) {
  function write() {
    const shown = model.get("shown");
    const stepped = shown.steps > steps;
    steps = shown.steps ?? 0;
    // What the server sent before it heard of a Back is about the page that was left.
    if (shown.returns !== returns) return;
    const url = new URL(location.href);
    url.search = new URLSearchParams(shown.query);
    if (url.href !== location.href) history[stepped ? "pushState" : "replaceState"](history.state, "", url);
  }

  const returned = () => model.send({ query: Object.fromEntries(new URLSearchParams(location.search)), returns: ++returns });
  // A page that the browser kept frozen has lost its session.
  const thawed = (event) => event.persisted && location.reload();
  model.on("change:shown", write);
  addEventListener("popstate", returned);
  addEventListener("pageshow", thawed);
  write();
  return () => (removeEventListener("popstate", returned), removeEventListener("pageshow", thawed));
}

export default { render };
