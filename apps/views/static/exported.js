// In an exported file this stands in for the server, from data that the page holds.

const data = JSON.parse(document.getElementById("data").textContent);
const watchers = [];
const asked = Number(new URLSearchParams(location.search).get("sentence") ?? NaN);
if (data.all_evidence[asked]) data.selected = asked;
Object.assign(data, { evidence: data.all_evidence[data.selected], rollout: {}, more: false });

const standIn = {
  get: (name) => data[name],
  on: (event, listener) => watchers.push([event, listener]),
  save_changes() {},
  set(name, value) {
    data[name] = value;
    if (name === "selected") {
      data.evidence = data.all_evidence[value];
      history.replaceState(null, "", `?sentence=${value}`);
    }
    if (name === "wanted") {
      const [sentence, side, index] = value;
      const cut = sentence + (side === "with" || side === "forced_after" ? 1 : 0);
      standIn.set("rollout", { key: value, ...data.all_rollouts[`${side.startsWith("forced") ? "forced" : "rollouts"}:${cut}:${index}`] });
    }
    for (const [event, listener] of watchers) if (event === `change:${name}`) listener();
  },
};
render({ model: standIn, el: document.getElementById("explorer") });
