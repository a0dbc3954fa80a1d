// The first look goes as soon as the page itself has something to show in its place.
new MutationObserver((_, watching) => {
  if (!document.querySelector("#root :is(.al-finding, .al-empty, form)")) return;
  document.querySelector(".al-first-look").remove();
  watching.disconnect();
}).observe(document.getElementById("root"), { childList: true, subtree: true });
