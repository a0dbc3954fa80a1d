// The charts along the trace. Each is built once; after that only its data and signals change.

function chartPanel(app, spec, name) {
  const canvas = h("div", { class: "chart" });
  const caption = h("span", { class: "caption" });
  const ready = window.vegaEmbed(canvas, spec, { actions: false, renderer: "svg", defaultStyle: false }).then(({ view }) => {
    view.addEventListener("click", (_, item) => Number.isInteger(item?.datum?.index) && app.select(item.datum.index));
    return view;
  });
  let queue = ready;
  const change = (edit) => (queue = queue.then((view) => edit(view).runAsync()));
  const width = () => Math.max(canvas.clientWidth - 56, 100);
  const resizing = new ResizeObserver(() => canvas.clientWidth && change((view) => view.width(width())));
  resizing.observe(canvas);
  app.cleanups.push(() => (resizing.disconnect(), ready.then((view) => view.finalize())));
  const save = async () => download(`${name}.svg`, "image/svg+xml", await (await queue).toSVG());
  const node = h(
    "div",
    { class: `panel ${name}` },
    h("div", { class: "bar" }, caption, h("button", { class: "quiet", onclick: save, title: "Download this chart" }, "SVG")),
    canvas,
  );
  const show = (data, signals) =>
    change((view) => {
      for (const [key, rows] of Object.entries(data)) view.data(key, rows);
      for (const [key, value] of Object.entries(signals)) view.signal(key, value);
      return view.width(width());
    }).then(() => (node.dataset.drawn = Number(node.dataset.drawn ?? 0) + 1));
  return { node, caption, show, mark: () => change((view) => view.signal("selected", app.selected)) };
}

function charts(app) {
  const { specs } = app.model.get("options");
  const panels = new Map();
  const answers = chartPanel(app, specs.answers, "answers");
  const bar = h("div", { class: "bar" });
  const stack = h("div");
  const node = h("section", { class: "charts" }, bar, stack, answers.node);

  function draw() {
    const { methods, help, measure } = app.scores;
    const shared = { sentences: app.sentences.length, selected: app.selected };
    const shown = app.sideBySide ? Object.keys(methods) : [app.method];
    fill(
      bar,
      tabs([...Object.keys(methods), "side by side"], app.sideBySide ? "side by side" : app.method, app.chooseMethod, help),
      legend(shown.flatMap((method) => methods[method]), help),
    );
    for (const method of shown) if (!panels.has(method)) panels.set(method, chartPanel(app, specs.importance, method));
    const nodes = shown.map((method) => panels.get(method).node);
    if (nodes.length !== stack.children.length || nodes[0] !== stack.firstChild) fill(stack, nodes);
    // One scale for all methods, and never so narrow that noise looks large.
    const ends = shown.flatMap((method) => methods[method]).flatMap((row) => [row.value, row.low, row.high, row.floor, app.signed ? -row.floor : 0]);
    const extent = [Math.min(app.signed ? -0.5 : 0, ...ends), Math.max(0.5, ...ends)];
    for (const method of shown) {
      const panel = panels.get(method);
      const unmeasured = methods[method].every((row) => row.value == null) && " Not measured in this study.";
      fill(panel.caption, h("b", {}, `${spaced(method)} importance `), unmeasured || `${help[method]} ${help[measure]}`);
      const rows = methods[method].map((row) => ({ ...row, label: estimate(row, app.signed) }));
      panel.show({ scores: rows }, { ...shared, signed: app.signed, extent });
    }
    drawAnswers(shared);
  }

  function drawAnswers(signals) {
    const { rows, colours } = app.scores.answers;
    answers.node.hidden = !rows.length;
    const byCut = Map.groupBy(rows.filter((row) => row.share > 0), (row) => row.x + 0.5);
    const mix = (cut) => byCut.get(cut)?.map((row) => `${clip(row.answer, 20)}: ${percent(row.share)}`).join(", ") ?? "–";
    const title = { answer: "where rollouts end up", action: "the mix of actions", outcome: app.terms.name }[app.terms.result];
    fill(answers.caption, h("b", {}, `${title} `), colours.map(([name, colour]) => chip(clip(name, 24), colour)));
    const columns = app.sentences.map((_, index) => ({ index, before: mix(index), after: mix(index + 1) }));
    answers.show({ answers: rows.map((row) => ({ ...row })), scores: columns }, signals);
  }

  return { node, draw, mark: () => [...panels.values(), answers].forEach((panel) => panel.mark()) };
}

function legend(rows, help) {
  const present = new Set(rows.map((row) => row.state));
  if (rows.some((row) => row.anchor)) present.add("anchor");
  if (rows.some((row) => row.floor != null)) present.add("noise floor");
  const signs = { anchor: "◆", "beyond noise": "●", published: "●", "little or no effect": "●", "not enough evidence": "○", "rests on cut-off rollouts": "○", "noise floor": "▬" };
  const entry = ([name, sign]) => h("span", { title: help[name], "data-state": name }, h("i", {}, sign), name);
  return h("span", { class: "legend" }, Object.entries(signs).filter(([name]) => present.has(name)).map(entry));
}
