// Joins the parts to one model, with one selected sentence.

function render({ model, el }) {
  // `opening` and `toggle` are false where the page around it has the finding, or the switch for other methods.
  const { opening, toggle, arrows } = model.get("options");
  const app = {
    model,
    // Whatever a reload should bring back goes through these two. The server puts it in the address.
    kept: (name) => own(model.get("kept") ?? {}, name),
    keep: (name, value) => (model.set("kept", { ...model.get("kept"), [name]: String(value) }), model.save_changes()),
    get more() { return model.get("more"); },
    get method() { return [app.more && app.kept("method"), "smoothed", "resampling"].find((name) => own(app.scores.methods, name)); },
    get sideBySide() { return app.kept("method") === "side by side"; },
    cleanups: [],
    get sentences() { return model.get("transcript").sentences; },
    get colours() { return model.get("transcript").colours; },
    get scores() { return model.get("scores"); },
    get terms() { return app.scores.terms; },
    get rows() { return app.scores.methods[app.method]; },
    get signed() { return app.scores.measure === "accuracy"; },
    get selected() { return model.get("selected"); },
    get linked() { return app.more && model.get("graph").incoming != null; },
    colour: (index) => own(app.colours, app.sentences[index].category) ?? GREY,
    select: (index) => (model.set("selected", index), model.save_changes()),
    read: (side, index) => (model.set("wanted", [app.selected, side, index]), model.save_changes()),
    step: (direction) => list.step(direction),
  };
  const finding = h("div", { hidden: !opening });
  const card = h("div", { hidden: !opening });
  const more = h("input", { type: "checkbox", onchange: () => (model.set("more", more.checked), model.save_changes()) });
  const key = h("div", { class: "key" });
  const notices = h("div", { class: "al-note" });
  const along = charts(app);
  const list = transcript(app);
  const links = graph(app);
  const evidence = details(app);
  const panes = h("div", { class: "panes" }, list.node, links.node, evidence.node);
  let method = app.kept("method");

  function drawSide() {
    links.node.hidden = !app.linked;
    panes.classList.toggle("linked", app.linked);
    if (app.linked) links.draw();
    evidence.draw();
  }

  function drawTranscript() {
    if (opening) card.innerHTML = model.get("transcript").card;
    const used = Object.entries(app.colours).filter(([name]) => app.sentences.some((sentence) => sentence.category === name));
    fill(key, used.map(([name, colour]) => chip(spaced(name), colour)));
    list.draw();
  }

  function drawScores() {
    if (opening) finding.innerHTML = app.scores.finding;
    more.checked = app.more;
    method = app.kept("method");
    fill(notices, app.scores.notices.map((line) => h("p", {}, line)));
    along.draw();
    list.shade();
    drawSide();
  }

  function drawSelection() {
    along.mark();
    list.mark();
    drawSide();
  }

  function onKey(event) {
    const direction = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    const [target] = event.composedPath();
    const inside = event.composedPath().includes(root);
    // Outside the explorer, up and down go on scrolling the page.
    const ours = inside || (arrows && target === document.body && /Left|Right/.test(event.key));
    if (!direction || !ours || event.altKey || event.metaKey || target.matches("input, select, textarea")) return;
    event.preventDefault();
    event.stopPropagation(); // a notebook would move to another cell
    list.step(direction);
  }

  function onClick(event) {
    const named = event.target.closest("[data-goto]");
    if (named) app.select(Number(named.dataset.goto));
  }

  const root = h("div", { class: "explorer", tabindex: -1, onclick: onClick },
    finding, card, toggle && h("label", { class: "more" }, more, toggle), along.node, panes, key, notices);
  el.append(h("div", { class: "al-explorer" }, root));
  const listeners = {
    transcript: () => (drawTranscript(), drawScores(), list.mark()),
    scores: drawScores,
    more: () => (drawScores(), list.mark()),
    kept: () => method !== app.kept("method") && drawScores(),
    selected: drawSelection,
    graph: drawSide,
    evidence: evidence.draw,
    rollout: evidence.draw,
  };
  for (const [name, listener] of Object.entries(listeners)) model.on(`change:${name}`, listener);
  document.addEventListener("keydown", onKey, true);
  drawTranscript();
  drawScores();
  requestAnimationFrame(list.mark); // once it has a height to scroll in
  return () => {
    document.removeEventListener("keydown", onKey, true);
    app.cleanups.forEach((cleanup) => cleanup());
  };
}

export default { render };
