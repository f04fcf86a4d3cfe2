// What the pages of forecasts share: the address that holds a view, and showing that view.
"use strict";

const DAY = 86_400_000;
const isDate = (text) =>
  /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true;
const daysBetween = (first, last) => (Date.parse(last) - Date.parse(first)) / DAY;
const plusDays = (date, days) => new Date(Date.parse(date) + days * DAY).toJSON().slice(0, 10);
const today = () => new Date().toLocaleDateString("sv", { timeZone: now.timezone }); // as 2024-09-20
const byName = new Intl.Collator(language).compare;

// The address. Without a date it follows the newest forecast; with one it keeps that date.

const asked = () => new URLSearchParams(location.hash.slice(1));
const askedDate = () => (isDate(asked().get("date")) ? asked().get("date") : "");
const diseaseNamed = (key) => now.diseases.find((each) => each.key === key);
const askedDisease = () => diseaseNamed(asked().get("disease")) ?? now.diseases[0];
const asksUnknownDisease = () => !diseaseNamed(asked().get("disease"));

/** The present address with some values changed. An empty one is dropped; a list is repeated. */
function addressWith(changes) {
  const values = asked();
  for (const [name, value] of Object.entries(changes)) {
    values.delete(name);
    for (const each of [value].flat().filter(Boolean)) values.append(name, each);
  }
  return `#${values}`;
}

/** Each step joins the history, so that Back returns to the one before. */
function go(changes) {
  const address = addressWith({ disease: askedDisease().key, ...changes });
  if (address !== (location.hash || "#")) history.pushState(null, "", address);
  return render({ moved: true });
}

// Showing a view

let prepare; // the page's own: loads what the address asks for, and returns a function to draw it
let shown; // the forecast on the screen, if the page shows a single one
let turn = 0;
let failed = false;

/** Nothing changes until all has loaded, so one date's advice never stands under another's name. */
async function render({ moved }) {
  const own = ++turn;
  document.querySelector("main").setAttribute("aria-busy", "true");
  try {
    // The most urgent disease comes first, and tomorrow that may be another.
    if (!asked().get("disease")) history.replaceState(null, "", addressWith({ disease: askedDisease().key }));
    const draw = await prepare();
    if (own !== turn) return;
    $("view").hidden = failed = false;
    showDiseases();
    $("shared").hidden = true;
    draw({ moved });
    showMissing();
    explainOutlooks();
  } catch (error) {
    if (own !== turn) return;
    $("view").hidden = failed = true;
    console.error(error);
  }
  $("failed").hidden = !failed;
  document.querySelector("main").setAttribute("aria-busy", "false");
}

function start(own) {
  let drawnOn; // a tab left open overnight must own up to its age
  prepare = own;
  history.scrollRestoration = "manual"; // or a reload may scroll away from the answer
  addEventListener("popstate", () => render({ moved: true }));
  watchForNews(async (changed) => {
    const before = shown, opening = !turn;
    if (opening || failed || changed || drawnOn !== today()) await render({ moved: opening || failed });
    if (failed) return;
    drawnOn = today();
    if (!shown) return;
    if (before) announceChange(before);
    // A link to a field or a district opens at its card, unless it asked for something else.
    else if ($("card").offsetParent && $("missing").hidden) reveal($("card").querySelector("h2"));
  });
}

/** Say so if what is shown is not what the address asks for. */
function showMissing() {
  const disease = askedDisease().names[language], wanted = asked().get("date");
  const lines = [asksUnknownDisease() && say("web.missing.disease", { disease })];
  if (shown && wanted && wanted !== shown.date) {
    const date = fullDay(shown.date);
    lines.push(isDate(wanted)
      ? say("web.missing.date", { disease, wanted: fullDay(wanted), date })
      : say("web.missing.unreadable", { date }));
  }
  setText("missing", sentences(lines));
}

function announceChange(before) {
  if (shown.key !== before.key) return;
  const about = { date: day(shown.date), count: shown.revision };
  if (shown.date !== before.date) announce(say("web.news.newer", about));
  else if (shown.revision !== before.revision) announce(say("web.news.revised", about));
}

function setOptions(select, options, value) {
  select.replaceChildren(...options.map(([key, text]) => html("option", { value: key }, text)));
  select.value = value;
  if (select.selectedIndex < 0) select.selectedIndex = 0;
}

function showDiseases() {
  const options = now.diseases.map(({ key, names }) => [key, names[language]]);
  setOptions($("disease"), options, askedDisease().key);
  $("diseases").hidden = options.length < 2;
  for (const link of $("pages").children) link.hash = new URLSearchParams({ disease: askedDisease().key });
}

/** Offer a link to the view, with some values of its address fixed. */
async function share(fixed) {
  const url = new URL(addressWith(fixed), location).href;
  $("shared").hidden = false;
  $("link").value = url;
  $("link").focus();
  $("link").select();
  // The link is on the screen, so nothing is lost if the device declines.
  await (navigator.share?.({ url }) ?? navigator.clipboard?.writeText(url))?.catch(() => {});
}
