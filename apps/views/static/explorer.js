// Joins the parts to one model, with one selected sentence.

function render({ model, el }) {
  const { compact } = model.get("options");
  const app = {
    model,
    // Whatever a reload should bring back goes through these two. The server puts it in the address.
    kept: (name) => own(model.get("kept") ?? {}, name),
    keep: (name, value) => (model.set("kept", { ...model.get("kept"), [name]: String(value) }), model.save_changes()),
    get method() { return [app.kept("method"), "smoothed", "resampling"].find((name) => own(app.scores.methods, name)); },
    get sideBySide() { return app.kept("method") === "side by side"; },
    cleanups: [],
    get sentences() { return model.get("transcript").sentences; },
    get colours() { return model.get("transcript").colours; },
    get scores() { return model.get("scores"); },
    get terms() { return app.scores.terms; },
    get rows() { return app.scores.methods[app.method]; },
    get signed() { return app.scores.measure === "accuracy"; },
    get selected() { return model.get("selected"); },
    colour: (index) => own(app.colours, app.sentences[index].category) ?? GREY,
    select: (index) => (model.set("selected", index), model.save_changes()),
    read: (side, index) => (model.set("wanted", [app.selected, side, index]), model.save_changes()),
    step: (direction) => list.step(direction),
    chooseMethod(name) {
      app.keep("method", name);
      drawScores();
    },
  };
  const card = h("div");
  const verdict = h("p", { class: "verdict" });
  const key = h("div", { class: "key" });
  const notices = h("div", { class: "al-note" });
  const along = charts(app);
  const list = transcript(app);
  const side = compact ? [] : [graph(app), details(app)];
  const drawSide = () => side.forEach((part) => part.draw());

  function drawTranscript() {
    card.innerHTML = model.get("transcript").card;
    const used = Object.entries(app.colours).filter(([name]) => app.sentences.some((sentence) => sentence.category === name));
    fill(key, used.length ? used.map(([name, colour]) => chip(spaced(name), colour)) : h("span", { class: "caption" }, "No categories yet: ", h("code", {}, "anchorlab label STUDY")));
    list.draw();
  }

  function drawScores() {
    verdict.textContent = app.scores.verdict;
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
    const ours = inside || (!compact && target === document.body && /Left|Right/.test(event.key));
    if (!direction || !ours || event.altKey || event.metaKey || target.matches("input, select, textarea")) return;
    event.preventDefault();
    list.step(direction);
    if (inside) root.focus({ preventScroll: true }); // the focused button may just have been redrawn
  }

  const panes = h("div", { class: "panes" }, list.node, side.map((part) => part.node));
  const root = h("div", { class: compact ? "explorer compact" : "explorer", tabindex: -1 }, card, verdict, along.node, panes, key, notices);
  el.append(root);
  const listeners = {
    transcript: () => (drawTranscript(), drawScores(), list.mark()),
    scores: drawScores,
    selected: drawSelection,
    graph: drawSide,
    evidence: () => side[1]?.draw(),
    rollout: () => side[1]?.draw(),
  };
  for (const [name, listener] of Object.entries(listeners)) model.on(`change:${name}`, listener);
  document.addEventListener("keydown", onKey);
  drawTranscript();
  drawScores();
  drawSelection();
  requestAnimationFrame(list.mark); // once it has a height to scroll in
  return () => {
    document.removeEventListener("keydown", onKey);
    app.cleanups.forEach((cleanup) => cleanup());
  };
}

export default { render };
