// The sentences, striped by category and shaded by importance.

function transcript(app) {
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": `Search the ${app.terms.unit}s`, value: app.kept("find"), oninput: () => (app.keep("find", search.value), filter()) });
  const category = h("select", { "aria-label": "Category", onchange: () => (app.keep("category", category.value), filter()) });
  const count = h("span", { class: "caption" });
  const list = h("div", { class: "sentences", role: "listbox", "aria-label": `${capital(app.terms.unit)}s`, tabindex: 0 });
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
        { class: "sentence", role: "option", "data-index": index, style: `border-left-color:${app.colour(index)}`, onclick: () => app.select(index) },
        h("span", { class: "index", title: sentence.category && spaced(sentence.category) }, String(index)),
        h("span", { class: "text", html: sentence.html }),
        h("span", { class: "score" }),
      ),
    );
    fill(list, rows);
    filter();
  }

  function shade() {
    app.rows.forEach((row, index) => {
      const sure = row.anchor || row.state === "beyond noise" || row.state === "published";
      // One scale for every trace, so that a trace in which nothing matters looks it.
      const strength = Math.min(Math.abs(row.value ?? 0) / (app.scores.measure === "kl" ? 2 : 0.6), 1) * (sure ? 0.5 : 0.15);
      rows[index].style.backgroundColor = `rgb(${row.value < 0 ? HARMS : HELPS} / ${strength})`;
      rows[index].dataset.state = row.state;
      const score = rows[index].lastChild;
      score.textContent = (row.anchor ? "◆ " : "") + (row.value == null ? "–" : number(row.value, app.signed));
      score.title = `${estimate(row, app.signed)}: ${row.anchor ? "anchor" : row.state}`;
    });
  }

  function filter() {
    const wanted = search.value.trim().toLowerCase();
    app.sentences.forEach((sentence, index) => {
      rows[index].hidden = !sentence.text.toLowerCase().includes(wanted) || (category.value !== "" && sentence.category !== category.value);
    });
    const shown = rows.filter((row) => !row.hidden).length;
    count.textContent = shown < rows.length ? `${shown} of ${rows.length}` : "";
  }

  function mark() {
    rows.forEach((row, index) => row.setAttribute("aria-selected", index === app.selected));
    const row = rows[app.selected];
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
