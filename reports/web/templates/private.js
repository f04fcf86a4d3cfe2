// Sends each form without leaving the page, so that a lost connection can be reported on it.
"use strict";
const news = document.getElementById("news"), PATIENCE_MS = 40000, STALE_MS = 15 * 60000;
let sending = false, shownAt = Date.now();

function show(html) {
  const answer = new DOMParser().parseFromString(html, "text/html");
  const said = answer.getElementById("news");
  news.textContent = said ? said.textContent : document.body.dataset.offline;  // as from a proxy
  if (!answer.querySelector("main form")) return;
  document.querySelector("main").replaceWith(answer.querySelector("main"));
  if (answer.documentElement.lang !== document.documentElement.lang) location.replace(location.pathname);
  shownAt = Date.now();
  scrollTo(0, 0);
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (sending) return;
  sending = true;
  news.textContent = document.body.dataset.busy;
  const body = new URLSearchParams(new FormData(event.target)), button = event.submitter;
  if (button) body.set(button.name, button.value);
  const stop = new AbortController(), timer = setTimeout(() => stop.abort(), PATIENCE_MS);
  try {
    const reply = await fetch(event.target.action, { method: "POST", body, signal: stop.signal });
    show(await reply.text());
  } catch {
    news.textContent = document.body.dataset.offline;
  }
  clearTimeout(timer);
  sending = false;
});

// A page that was left open must not pass yesterday's advice for today's.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && Date.now() - shownAt > STALE_MS) location.replace(location.pathname);
});
