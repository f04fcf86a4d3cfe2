// What every page needs: its words, its data, the reader's language, and news of a newer forecast.
// These are plain scripts, since modules do not load from a disk. Data is only ever set as text.
"use strict";

const $ = (id) => document.getElementById(id);
const page = JSON.parse($("page").textContent);
const language = document.documentElement.lang;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

const button = (text, onclick, attributes = {}) =>
  Object.assign(html("button", { type: "button", ...attributes }, text), { onclick });

/** An element with nothing to say is hidden. */
function setText(id, text) {
  $(id).textContent = text || "";
  $(id).hidden = !text;
}

// Words, from the catalogue in reports/languages. A date is text such as 2024-09-20.

const plurals = new Intl.PluralRules(language);

function say(key, values = {}) {
  let phrase = page.words[key];
  if (typeof phrase === "object") phrase = phrase[plurals.select(values.count)] ?? phrase.other;
  return withBlanks(phrase, values);
}

const withBlanks = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);

/** Whole sentences as one text. Any that is empty or false is left out. */
const sentences = (lines) => lines.filter(Boolean).join(say("marks.space"));

function dateAs(pattern, date) {
  const [year, month, day] = date.split("-").map(Number);
  return withBlanks(page.days[pattern][month - 1], { day, year });
}

const day = (date) => dateAs("day", date);
const fullDay = (date) => dateAs("full_day", date);

function span(first, last) {
  if (first === last) return day(first);
  if (first.slice(0, 7) !== last.slice(0, 7)) return say("dates.across_months", { first: day(first), last: day(last) });
  return say("dates.within_month", { first: dateAs("first_of_span", first), last: dateAs("last_of_span", last) });
}

const number = (value, options = {}) => value
  .toLocaleString(language, { numberingSystem: "latn", maximumSignificantDigits: 15, ...options }).replace("-", "−");

const percent = (value) => number(value / 100, { style: "percent" });

/** Each note on outlooks shows if the element that holds it uses the word. */
function explainOutlooks() {
  const word = say("risk.outlook").toLowerCase();
  for (const note of document.querySelectorAll(".outlook")) {
    const others = [...note.parentElement.children].filter((part) => part !== note && !part.hidden);
    note.hidden = !others.some((part) => part.textContent.toLowerCase().includes(word));
  }
}

// What the device remembers. A browser may refuse, and then the pages work without it.

function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

function remember(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

// Language

const LANGUAGE = "phytocast language";

for (const link of $("languages").children) {
  link.onclick = () => {
    remember(LANGUAGE, link.hreflang);
    link.hash = location.hash;
  };
  if (!page.chosen && link.hreflang !== language && link.hreflang === recall(LANGUAGE)) {
    location.replace(link.href + location.hash);
  }
}

// Data

const received = Object.create(null); // the scripts in data/ fill this in
const loading = new Map();
let now; // the newest date of each disease, and a stamp that changes with any revision

function fetched(name, version) {
  const script = html("script", { src: `data/${name}.js?v=${version}` });
  return new Promise((resolve, reject) => {
    script.onload = () => (received[name] ? resolve(received[name]) : script.onerror());
    script.onerror = () => reject(new Error(`${script.src} did not load`));
    delete received[name];
    document.head.append(script);
  }).finally(() => script.remove());
}

/** A file of data/, once. One that never changes needs no version. */
function load(name, version = now.stamp) {
  const key = `${name} ${version}`;
  if (!loading.has(key)) {
    loading.set(key, fetched(name, version).catch((error) => {
      loading.delete(key);
      throw error;
    }));
  }
  return loading.get(key);
}

/** Calls `looked(changed)` at once, every minute, and whenever the reader comes back. */
function watchForNews(looked) {
  let busy = false;
  async function look() {
    if (busy || (now && document.hidden)) return;
    busy = true;
    const before = now;
    now = await fetched("now", Date.now()).catch(() => before); // offline, the page keeps what it has
    busy = false;
    if (before && now.edition !== before.edition) location.reload(); // phytocast was upgraded
    else looked(Boolean(before) && now.stamp !== before.stamp);
  }
  setInterval(look, 60_000);
  document.addEventListener("visibilitychange", look);
  addEventListener("online", look);
  look();
}

function announce(text) {
  $("news-text").textContent = text;
  $("news").hidden = false;
}

$("news-seen").onclick = () => ($("news").hidden = true);

// Whatever is scrolled to must not land under the notices.
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.scrollPaddingTop = `${target.offsetHeight + 8}px`;
}).observe(document.querySelector(".pinned"));
