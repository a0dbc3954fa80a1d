// The sentences, striped by category and shaded by importance.

function transcript(app) {
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": `Search the ${app.terms.unit}s`, value: app.kept("find"), oninput: () => (app.keep("find", search.value), filter()) });
  const category = h("select", { "aria-label": "Category", onchange: () => (app.keep("category", category.value), filter()) });
  const count = h("span", { class: "caption" });
  const options = h("div", { role: "listbox", "aria-label": `${capital(app.terms.unit)}s`, tabindex: 0 });
  const [before, after] = [h("div"), h("div")];
  const list = h("div", { class: "sentences" }, before, options, after);
  const node = h("section", { class: "pane" }, h("div", { class: "bar" }, search, category, count), list);
  let rows = [];

  function draw() {
    const chosen = app.kept("category");
    const used = Object.keys(app.colours).filter((name) => app.sentences.some((sentence) => sentence.category === name));
    fill(category, h("option", { value: "" }, "All categories"), used.map((name) => h("option", { value: name }, spaced(name))));
    category.value = used.includes(chosen) ? chosen : "";
    category.hidden = !used.length;
    rows = app.sentences.map((sentence, index) =>
      h(
        "div",
        { class: "sentence", role: "option", "aria-selected": "false", "data-index": index, style: `border-left-color:${app.colour(index)}`, onclick: () => app.select(index) },
        h("span", { class: "index", title: sentence.category && spaced(sentence.category) }, String(index)),
        h("div", { class: "text", html: sentence.html + (sentence.below ?? "") }),
        h("span", { class: "score" }),
      ),
    );
    fill(options, rows);
    before.innerHTML = app.model.get("transcript").before;
    after.innerHTML = app.model.get("transcript").after;
    filter();
  }

  function shade() {
    app.rows.forEach((row, index) => {
      const sure = row.anchor || row.state === "beyond noise" || row.state === "published";
      // One scale for every trace, so that a trace in which nothing matters looks it.
      const strength = Math.min(Math.abs(row.value ?? 0) / (app.scores.measure === "kl" ? 2 : 0.6), 1) * (sure ? 0.5 : row.faint ? 0 : 0.15);
      rows[index].style.backgroundColor = `rgb(${row.value < 0 ? HARMS : HELPS} / ${strength})`;
      rows[index].dataset.state = row.state;
      const score = rows[index].lastChild;
      score.textContent = (row.anchor ? "◆ " : "") + (row.value == null || row.faint ? "" : number(row.value, app.signed));
      score.title = `${estimate(row, app.signed)}: ${row.anchor ? "anchor" : row.state}`;
    });
  }

  function filter() {
    const wanted = search.value.trim().toLowerCase();
    app.sentences.forEach((sentence, index) => {
      rows[index].hidden = !sentence.text.toLowerCase().includes(wanted) || (category.value !== "" && sentence.category !== category.value);
    });
    const shown = rows.filter((row) => !row.hidden).length;
    before.hidden = after.hidden = shown < rows.length;
    count.textContent = shown < rows.length ? `${shown} of ${rows.length}` : "";
  }

  function mark() {
    const row = rows[app.selected];
    options.querySelector('[aria-selected="true"]')?.setAttribute("aria-selected", false);
    row.setAttribute("aria-selected", true);
    // Not scrollIntoView, which would move the whole page too.
    if (row.offsetTop < list.scrollTop || row.offsetTop + row.offsetHeight > list.scrollTop + list.clientHeight) {
      list.scrollTop = row.offsetTop - list.clientHeight / 3;
    }
  }

  function step(direction) {
    let index = app.selected + direction;
    while (rows[index]?.hidden) index += direction;
    if (rows[index]) app.select(index);
  }

  return { node, draw, shade, mark, step };
}
