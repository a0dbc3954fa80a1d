// Links between sentences: all of them round a circle, or those of the selected one as a tree.

function graph(app) {
  const among = (name, values) => values.find((value) => value === app.kept(name)) ?? values[0];
  const within = (name, usual, most) => Math.min(Math.max(Number(app.kept(name)) || usual, 1), most);
  const choice = { layout: among("layout", ["circle", "tree"]), direction: among("direction", ["incoming", "outgoing"]), depth: within("depth", 2, 20), zoom: within("zoom", 1, 8) };
  const bar = h("div", { class: "bar" });
  const body = h("div", { class: "graph" });
  const caption = h("p", { class: "caption" });
  const node = h("section", { class: "pane" }, bar, body, caption);
  const set = (key) => (value) => ((choice[key] = value), app.keep(key, value), draw());
  const tint = (score) => `rgb(${score < 0 ? HARMS : HELPS})`;

  function draw() {
    const links = app.model.get("graph");
    const quiet = (text, label, onclick) => h("button", { class: "quiet", "aria-label": label, title: label, onclick }, text);
    const depth = h("input", { type: "number", min: 1, max: 20, value: choice.depth, "aria-label": "Depth", title: "Depth",
      onchange: (event) => set("depth")(Math.min(Math.max(Number(event.target.value) || 1, 1), 20)) });
    redraw(
      bar,
      tabs(["circle", "tree"], choice.layout, set("layout")),
      choice.layout === "tree"
        ? [tabs(["incoming", "outgoing"], choice.direction, set("direction")), depth]
        : h("span", {}, quiet("−", "Zoom out", () => set("zoom")(Math.max(choice.zoom / 1.6, 1))), quiet("+", "Zoom in", () => set("zoom")(Math.min(choice.zoom * 1.6, 8)))),
    );
    const reading = choice.layout === "circle" ? " Dashed links lead to the selected sentence and solid ones from it; orange ones are negative." : "";
    caption.textContent = links.help + reading;
    redraw(body, choice.layout === "circle" ? circle(links) : tree(links));
    if (choice.layout === "circle") requestAnimationFrame(follow);
  }

  // Zoomed in, most of the circle is out of sight.
  function follow() {
    const [dot, frame] = [body.querySelector(".selected"), body].map((each) => each?.getBoundingClientRect());
    if (!dot || (dot.left > frame.left && dot.right < frame.right && dot.top > frame.top && dot.bottom < frame.bottom)) return;
    body.scrollBy(dot.x + dot.width / 2 - frame.x - frame.width / 2, dot.y + dot.height / 2 - frame.y - frame.height / 2);
  }

  function circle(links) {
    const count = app.sentences.length;
    const at = (index, radius = 172) => {
      const angle = (2 * Math.PI * index) / count;
      return [(radius * Math.sin(angle)).toFixed(1), (-radius * Math.cos(angle)).toFixed(1)];
    };
    const curve = (from, to) => `M${at(from)}Q${at((from + to) / 2 + (Math.abs(from - to) > count / 2 ? count / 2 : 0), 70)} ${at(to)}`;
    const edges = (index) => [
      ...links.incoming[index].map(([other, score]) => [other, index, score]),
      ...links.outgoing[index].map(([other, score]) => [index, other, score]),
    ];
    const all = new Set(app.sentences.flatMap((_, index) => edges(index).map(([from, to]) => curve(from, to))));
    const linked = new Set(edges(app.selected).flatMap(([from, to]) => [from, to]).concat(app.selected));
    const largest = Math.max(...app.rows.map((row) => Math.abs(row.value ?? 0)), 0.3);
    const smallest = Math.min(Math.max(200 / count, 2), 6);
    const dot = (row, index) =>
      svg(
        "circle",
        { cx: at(index)[0], cy: at(index)[1], r: smallest + (7 * Math.abs(row.value ?? 0)) / largest, fill: app.colour(index),
          class: index === app.selected ? "selected" : null, "data-index": index, onclick: () => app.select(index) },
        svg("title", {}, `${index}: ${clip(app.sentences[index].text, 140)}`),
      );
    const label = (index) => svg("text", { x: at(index, 194)[0], y: at(index, 194)[1] }, String(index));
    const arrow = ([from, to, score]) =>
      svg("path", { d: curve(from, to), stroke: tint(score), class: to === app.selected ? "link incoming" : "link" }, svg("title", {}, `${from} → ${to}: ${number(score)}`));
    // Neighbours' numbers would overprint; the selected one goes first.
    const labelled = [app.selected, ...linked].filter((index, place, listed) => listed.findIndex((other) => Math.abs(other - index) <= count / 60) === place);
    return svg(
      "svg",
      { viewBox: "-210 -210 420 420", style: `width:calc(min(100%, 440px) * ${choice.zoom})`, role: "img", "aria-label": "Links between sentences" },
      svg("path", { d: [...all].join(""), class: "faint" }),
      edges(app.selected).map(arrow),
      app.rows.map(dot),
      (count <= 30 ? app.rows.map((_, index) => index) : labelled).map(label),
    );
  }

  function tree(links) {
    // Breadth first, and each sentence unfolds only once, or the tree would grow exponentially.
    const item = (index, score) => {
      const { summary, text } = app.sentences[index];
      return h("li", {}, h("button", { style: `border-left-color:${app.colour(index)}`, title: clip(text, 400), onclick: () => app.select(index) },
        h("b", {}, String(index)), h("span", {}, clip(summary || text, 70)), score != null && links.method !== "labels" && h("small", { style: `color:${tint(score)}` }, number(score))));
    };
    const root = item(app.selected);
    const seen = new Set([app.selected]);
    let level = [[app.selected, root]];
    for (let depth = 0; depth < choice.depth; depth++) {
      level = level.flatMap(([index, parent]) => {
        const children = links[choice.direction][index].map(([other, score]) => [other, item(other, score)]);
        parent.append(h("ul", {}, children.map(([, child]) => child)));
        return children.filter(([other]) => !seen.has(other) && seen.add(other));
      });
    }
    return h("ul", { class: "tree" }, root);
  }

  return { node, draw };
}
