// Shows the running job. Only its own timer asks the server, and only while there is one.

const PATIENCE = 2000; // ms without news, after which the server itself is tried
const LOST = "The app is not answering, so this job may have ended. What it finished is kept: start the app again and reload.";

function render({ model, el }) {
  el.innerHTML = `<div class="job" role="status"><div class="line"><b></b><a class="al-link" target="_self"></a><progress></progress><span></span>
    <button name="stop">Stop</button><button name="resume">Resume</button><button name="close" aria-label="Close">✕</button></div>
    <p></p><div class="al-output"></div></div>`;
  const [card, title, study, bar, left, said, output] = [".job", "b", "a", "progress", "span", "p", ".al-output"].map((part) => el.querySelector(part));
  const buttons = Object.fromEntries([...el.querySelectorAll("button")].map((button) => [button.name, button]));
  for (const [name, button] of Object.entries(buttons)) button.onclick = () => (lost ? (card.hidden = true) : model.send(name));
  let [lost, heard] = [false, Date.now()];

  function draw() {
    const status = model.get("status");
    const state = lost ? "lost" : (status.state ?? (status.refused ? "failed" : "done"));
    const reply = status.refused ?? status.saved;
    card.hidden = !status.title && !reply;
    card.dataset.state = state;
    title.textContent = lost ? LOST : (status.title ?? reply);
    said.textContent = (status.title && reply) || "";
    study.textContent = status.study ?? "";
    if (status.link) study.href = status.link;
    else study.removeAttribute("href");
    bar.hidden = left.hidden = buttons.stop.hidden = state !== "running";
    buttons.close.hidden = state === "running";
    buttons.resume.hidden = state !== "stopped";
    if (status.share == null) bar.removeAttribute("value");
    else bar.value = status.share;
    left.textContent = status.left ?? "";
    output.textContent = status.text ?? "";
    output.scrollTop = output.scrollHeight;
  }

  // A job that is loading a model has no news either, so only a failed request counts.
  async function check() {
    heard = Date.now();
    const failed = await fetch("health").then(() => false, () => true);
    if (failed) (lost = true), draw();
  }

  function poll() {
    if (lost || model.get("status").state !== "running") return (heard = Date.now());
    if (Date.now() - heard > PATIENCE) check();
    model.send("poll");
  }

  model.on("change:status", () => ((heard = Date.now()), draw()));
  draw();
  const timer = setInterval(poll, 400);
  return () => clearInterval(timer);
}

export default { render };
