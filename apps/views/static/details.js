// The selected sentence: its scores, and the evidence for them.

const sidesOf = ({ result }) => ({
  without: "Rollouts from before it",
  with: "Rollouts from after it",
  forced_before: `${capital(result)}s forced before it`,
  forced_after: `${capital(result)}s forced after it`,
});

function counted(rows, { name, graded, measure }) {
  const sum = rows.reduce((total, [, , hit]) => total + hit, 0);
  if (graded) return `${measure} is ${number(sum / rows.length, false)} over ${rows.length}`;
  return name ? `${name} in ${sum} of ${rows.length}` : `${sum} of ${rows.length} succeed`;
}

function details(app) {
  const bar = h("div", { class: "bar" });
  const body = h("div", { class: "details" });
  const node = h("section", { class: "pane" }, bar, body);
  const { samples } = app.model.get("options");
  const title = (text, help) => h("h3", { title: help }, text);
  const table = (header, rows) =>
    h("table", { class: "al-table" }, h("tr", {}, header.map(([text, help]) => h("th", { title: help }, text))), rows);

  function draw() {
    const index = app.selected;
    const sentence = app.sentences[index];
    const evidence = app.model.get("evidence");
    const move = (text, label, direction) => h("button", { class: "quiet", "aria-label": label, title: `${label} (arrow keys)`, onclick: () => app.step(direction) }, text);
    redraw(
      bar,
      h("b", {}, `${capital(app.terms.unit)} ${index}`),
      sentence.category && chip(spaced(sentence.category) + (sentence.corrected ? " (corrected)" : ""), app.colour(index)),
      h("span", {}, move("←", "Previous", -1), move("→", "Next", 1)),
    );
    const scrolled = body.dataset.sentence === String(index) ? body.scrollTop : 0;
    const opened = [...body.querySelectorAll("details")].map((each) => each.open && body.dataset.sentence === String(index));
    redraw(
      body,
      h("blockquote", { html: sentence.html }),
      scoreTable(index),
      evidence.sentence === index ? [app.more && resilience(evidence), evidence.interventions && h("div", { html: evidence.interventions }), rollouts(evidence), replacements(evidence)] : h("p", { class: "caption" }, "Reading the evidence…"),
      app.linked && linkLists(index),
    );
    body.querySelectorAll("details").forEach((each, at) => (each.open = opened[at]));
    body.dataset.sentence = evidence.sentence === index ? index : "";
    body.scrollTop = scrolled;
  }

  function scoreTable(index) {
    const { methods, help, anchor_probability } = app.scores;
    const line = ([method, rows]) => {
      const row = rows[index];
      const marked = row.rests_on_cut_off && row.state === "beyond noise" && "rests on cut-off rollouts";
      const facts = [row.state, marked, app.more && row.floor != null && `noise floor ${number(row.floor, false)}`, row.n_with != null && `n ${row.n_with} vs ${row.n_without}`];
      return h("tr", {}, h("td", { title: help[method] }, app.more || !app.signed ? spaced(method) : `change in ${app.terms.measure}${method === "smoothed" ? ", smoothed" : ""}`),
        h("td", {}, estimate(row, app.signed), h("small", { title: `${help[row.state]} n counts the rollouts with the ${app.terms.unit} and without it.` }, facts.filter(Boolean).join(" · "))));
    };
    const probability = anchor_probability[index];
    const shown = Object.entries(methods).filter(([method]) => app.more || method === app.method || method === "resampling");
    return [
      probability != null && h("p", { class: "caption", title: help.anchor },
        h("b", {}, app.rows[index].anchor ? "◆ Anchor. " : app.rows[index].faint ? "The search did not test it. " : "Not an anchor. "), app.more && `Probability that ${app.terms.measure} changes here: ${percent(probability)}.`),
      h("table", { class: "al-table scores" }, shown.map(line)),
    ];
  }

  function resilience({ resilience: found }) {
    if (found?.return_rate == null) return null;
    const rounds = found.resilience == null ? `over ${number(found.resilience_low, false)}` : estimate({ value: found.resilience, low: found.resilience_low, high: found.resilience_high }, false);
    return h("p", { class: "caption", title: app.scores.help.resilience }, `Comes back in ${percent(found.return_rate)} of ${found.resilience_n} rollout${found.resilience_n === 1 ? "" : "s"}. Resilience ${rounds}.`);
  }

  function rollouts(evidence) {
    const open = app.model.get("rollout");
    return Object.entries(sidesOf(app.terms)).map(([side, name]) => {
      const rows = evidence.rollouts[side];
      if (!rows.length || (side.startsWith("forced") && !app.more)) return null;
      const isOpen = open.key?.[0] === evidence.sentence && open.key[1] === side;
      const cell = ([index, group, hit], place) =>
        h("button", { class: hit ? "hit" : null, style: app.terms.graded && `border-color:rgb(${HELPS});background:rgb(${HELPS} / ${hit})`, title: `Rollout ${index}: ${group}`, "aria-label": `Rollout ${index}: ${group}`, disabled: place >= samples,
          "aria-pressed": String(isOpen && open.key[2] === index), onclick: () => app.read(side, index) });
      const hits = evidence.has_target ? counted(rows, app.terms) : `${rows.length}`;
      const filled = app.terms.graded ? "darker for a higher number" : app.terms.name ? `filled for ${app.terms.name}` : "filled if it succeeds";
      return h("div", { "data-side": side }, title(`${name}: ${hits}`, `One square per rollout, ${filled}. Click one to read it.`),
        h("div", { class: "squares" }, rows.map(cell)),
        isOpen && h("div", { class: "rollout" }, h("b", {}, `Rollout ${open.key[2]}. ${open.verdict}`), h("div", { class: "al-output" }, open.text.trim() || "(It ended at once.)")));
    });
  }

  function replacements({ replacements: rows, distinct_replacements, has_target }) {
    if (!rows.length) return null;
    const measured = rows[0].hits != null;
    const { name, graded, measure } = app.terms;
    const hits = name ? [clip(name, 24), graded ? capital(measure) : `How many of those count as ${name}`] : ["succeed", "How many of those succeed"];
    const line = (row) =>
      h("tr", { class: row.differs === false ? "same" : null }, h("td", { html: row.html || "(stops reasoning)" }), h("td", {}, String(row.count)),
        measured && [app.more && h("td", { title: row.differs ? "counts as different" : "counts as the same" }, row.similarity == null ? "–" : number(row.similarity, false)), has_target && h("td", {}, graded ? number(row.hits / row.count, false) : String(row.hits))]);
    const header = [["said instead"], ["n", "How many rollouts began so"], measured && app.more && ["sim.", app.scores.help.similarity], measured && has_target && hits];
    return [title(`Commonest replacements, of ${distinct_replacements}`, `What the rollouts from before this ${app.terms.unit} began with. Grey ones mean much the same as it.`), table(header.filter(Boolean), rows.map(line))];
  }

  function linkLists(index) {
    const links = app.model.get("graph");
    const line = ([other, value, low, high]) =>
      h("tr", { class: "jump", "data-goto": other }, h("td", {}, h("button", { class: "al-link" }, String(other))), h("td", {}, clip(app.sentences[other].text, 110)),
        h("td", { title: links.help }, links.method === "labels" ? "" : estimate({ value, low, high })));
    return [["incoming", "Draws on"], ["outgoing", "Leads to"]].map(([direction, name]) =>
      links[direction][index].length > 0 && [title(name, links.help), h("table", { class: "al-table" }, links[direction][index].map(line))]);
  }

  return { node, draw };
}
