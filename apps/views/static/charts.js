// The charts along the trace. Each is built when it is first shown; after that only its data and signals change.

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
  // Not a mark of the chart: moving one would draw every other mark again.
  const frame = h("div", { class: "frame" });
  const node = h(
    "div",
    { class: `panel ${name}` },
    h("div", { class: "bar" }, caption, h("button", { class: "quiet", onclick: save, title: "Download this chart" }, "SVG")),
    h("div", { class: "framed" }, canvas, frame),
  );
  const mark = () => queue.then((view) => {
    const [left, top] = view.origin();
    const step = view.width() / app.sentences.length;
    frame.style.cssText = `left:${left + step * app.selected}px;top:${top + view.padding().top}px;width:${step}px;height:${view.height()}px`;
  });
  const show = (data, signals) =>
    change((view) => {
      for (const [key, rows] of Object.entries(data)) view.data(key, rows.map((row) => ({ ...row })));
      for (const [key, value] of Object.entries({ sentences: app.sentences.length, ...signals })) view.signal(key, value);
      return view.width(width());
    }).then(() => (mark(), (node.dataset.drawn = Number(node.dataset.drawn ?? 0) + 1)));
  new ResizeObserver(mark).observe(canvas);
  return { node, caption, show, mark };
}

function charts(app) {
  const { specs } = app.model.get("options");
  const panels = new Map();
  const panel = (name, spec = name) => panels.get(name) ?? panels.set(name, chartPanel(app, specs[spec], name)).get(name);
  const top = h("div");
  const bar = h("div", { class: "bar" });
  const stack = h("div");
  const search = h("div");
  const node = h("section", { class: "charts" }, top, search, bar, stack);
  const columns = (at) => app.sentences.map((_, index) => ({ index, before: at(index), after: at(index + 1) }));

  function draw() {
    const { methods, help, curve, answers } = app.scores;
    const shown = !app.more ? [] : app.sideBySide ? Object.keys(methods) : [app.method];
    const mixed = answers.rows.length > 0 && (app.more || !curve.cuts.length);
    place(top, curve.cuts.length ? [drawCurve()] : []);
    if (search.said !== app.scores.search) search.innerHTML = search.said = app.scores.search;
    bar.hidden = !app.more;
    redraw(bar, tabs([...Object.keys(methods), "side by side"], app.sideBySide ? "side by side" : app.method, (name) => app.keep("method", name), help),
      legend(shown.flatMap((method) => methods[method]), help));
    place(stack, [...shown.map(drawImportance), ...(mixed ? [drawAnswers()] : [])]);
  }

  function place(parent, nodes) {
    if (nodes.length !== parent.children.length || nodes.some((each, at) => each !== parent.children[at])) fill(parent, nodes);
  }

  function drawCurve() {
    const { cuts, steps, about } = app.scores.curve;
    const own = panel("curve");
    const signs = [[true, " ◆ anchor"], [false, " ◇ candidate, not confirmed"]].filter(([anchor]) => steps.some((step) => step.anchor === anchor));
    fill(own.caption, h("b", {}, `${capital(app.terms.measure)} `), about, signs.map(([, sign]) => h("span", { class: "sign" }, sign)));
    own.show({ cuts, steps, scores: columns((cut) => cuts[cut].label) }, { graded: app.terms.graded });
    return own.node;
  }

  function drawImportance(method) {
    const { methods, help, measure, extent } = app.scores;
    const own = panel(method, "importance");
    const missing = methods[method].filter((row) => row.value == null).length;
    const none = missing === app.sentences.length;
    const some = missing > 0 && ` ${missing} of ${app.sentences.length} ${app.terms.unit}s have no score.`;
    fill(own.caption, h("b", {}, `${spaced(method)} importance `), none ? "Not measured in this study." : [`${help[method]} ${help[measure]}`, some]);
    own.node.classList.toggle("unmeasured", none);
    own.show({ scores: methods[method].map((row) => ({ ...row, label: estimate(row, app.signed) })) }, { signed: app.signed, extent });
    return own.node;
  }

  function drawAnswers() {
    const { rows, colours } = app.scores.answers;
    const own = panel("answers");
    const byCut = Map.groupBy(rows.filter((row) => row.share > 0), (row) => row.cut);
    const mix = (cut) => [...new Set(byCut.get(cut)?.map((row) => `${clip(row.answer, 20)}: ${percent(row.share)}`))].join(", ") || "–";
    const title = { answer: "where rollouts end up", action: "the mix of actions", outcome: app.terms.name }[app.terms.result];
    fill(own.caption, h("b", {}, `${title} `), colours.map(([name, colour]) => [" ", chip(clip(name, 24), colour)]));
    own.show({ answers: rows, scores: columns(mix) }, {});
    return own.node;
  }

  return { node, draw, mark: () => panels.forEach((each) => each.mark()) };
}

function legend(rows, help) {
  const present = new Set(rows.map((row) => row.state));
  if (rows.some((row) => row.anchor)) present.add("anchor");
  if (rows.some((row) => row.floor != null)) present.add("noise floor");
  const signs = { anchor: "◆", "beyond noise": "●", published: "●", "little or no effect": "●", "not enough evidence": "○", "rests on cut-off rollouts": "○", "noise floor": "▬" };
  const entry = ([name, sign]) => h("span", { title: help[name], "data-state": name }, h("i", {}, sign), name);
  return h("span", { class: "legend" }, Object.entries(signs).filter(([name]) => present.has(name)).map(entry));
}
