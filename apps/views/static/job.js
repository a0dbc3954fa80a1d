// Shows the running job. Only its own timer asks the server, and only while there is one.

function render({ model, el }) {
  el.innerHTML = `<div class="al-card job" role="status"><div class="line"><b></b><progress></progress><span></span>
    <button>Stop</button></div><div class="al-output"></div></div>`;
  const [card, title, bar, left, stop, output] = [".job", "b", "progress", "span", "button", ".al-output"].map((part) => el.querySelector(part));
  stop.onclick = () => model.send("stop");

  function draw() {
    const status = model.get("status");
    card.hidden = !status.title;
    card.dataset.state = status.running ? "running" : status.failed ? "failed" : "done";
    title.textContent = status.title;
    bar.hidden = stop.hidden = !status.running;
    if (status.share == null) bar.removeAttribute("value");
    else bar.value = status.share;
    left.textContent = status.left ?? "";
    output.textContent = status.text ?? "";
    output.scrollTop = output.scrollHeight;
    // Set from here, since only a change made in the browser reruns the cells that depend on it.
    if (status.title && !status.running && model.get("finished") !== status.number) {
      model.set("finished", status.number);
      model.save_changes();
    }
  }

  model.on("change:status", draw);
  draw();
  model.send("poll"); // a job may have begun while this was loading
  const timer = setInterval(() => model.get("status").running && model.send("poll"), 400);
  return () => clearInterval(timer);
}

export default { render };
