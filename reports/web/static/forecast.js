// A date's forecast: loading it, and what stands around it on any page.
"use strict";

/** The rows of a table that reports/web/sheets.py packed. A missing value is undefined. */
function unpacked(columns) {
  const entries = Object.entries(columns);
  return entries[0][1].codes.map((_, row) =>
    Object.fromEntries(entries.map(([name, { values, codes }]) => [name, values[codes[row]]])));
}

/** A disease's forecasts, the oldest first. */
const issuesOf = (calendar, disease) => calendar.issues
  .filter(([, key]) => key === disease.key).map(([date, , season, variety]) => ({ date, season, variety }));

/** The date to show. One that the disease lacks gives way to the last before it, and the page says so. */
async function dateToShow(disease) {
  const wanted = askedDate();
  if (!wanted) return disease.newest;
  const dates = issuesOf(await load("calendar"), disease).map(({ date }) => date);
  return dates.filter((date) => date <= wanted).at(-1) ?? dates[0];
}

async function forecastOf(date, disease) {
  const sheet = await load(date);
  const own = sheet.diseases.find(({ key }) => key === disease.key);
  own.rows ??= unpacked(own.districts);
  own.answers ??= unpacked(own.decisions.answers);
  const quoted = { ...sheet.quoted[language], ...sheet.quoted[language].diseases[disease.key] };
  return { ...sheet, ...own, quoted, disease, row: (name) => own.rows.find((row) => row.district === name) };
}

const shapesOf = (forecast, use) => load(`${forecast.shapes}-${use}-${now.edition}`, "");

/** A district's rows through a season, the oldest first. With `use` "-download", as archived. */
async function seasonOf(calendar, disease, district, season, use = "") {
  const part = new Map(calendar.districts).get(district);
  if (part === undefined || !calendar.seasons.includes(season)) return [];
  const rows = unpacked(await load(`season-${season}-${part}${use}`));
  return rows.filter((row) => row.district === district && row.disease === disease.key);
}

/** The classes of variety that the advice in some of those rows is for. */
function varietiesIn(calendar, disease, rows) {
  const dates = new Set(rows.map((row) => row.issue_date));
  return issuesOf(calendar, disease).filter(({ date }) => dates.has(date)).map(({ variety }) => variety);
}

/** What stands around any forecast: its age, its source, and the bulletin's own sentences.
 * `variety` is the class that the page answers for. */
function showForecast(forecast, variety = forecast.variety) {
  shown = forecast;
  const { comment, revision, file, quoted } = forecast, foreign = quoted.language !== language;
  const made = say(`page.${forecast.kind}`, { date: fullDay(forecast.date) });
  const dateline = revision > 1 ? say("web.revised", { dateline: made, count: revision }) : made;
  $("dateline").textContent = foreign ? dateline : quoted.dateline;
  $("pdf").href = `bulletins/${file}?v=${now.stamp}`;
  $("pdf").textContent = say(file.endsWith(".pdf") ? "web.open_pdf" : "web.open_text");
  setText("comment", comment && say("web.comment", comment));
  $("comment").lang = forecast.language;
  $("foreign").hidden = !foreign;
  const harvest = variety === forecast.variety && quoted.harvest; // its chances are for that class
  const lists = { ...quoted, notes: [harvest, quoted.finds, ...quoted.notes].filter(Boolean) };
  for (const name of ["notes", "trust", "gaps", "credits"]) {
    $(name).replaceChildren(...lists[name].map((line) => html("li", {}, line)));
    $(name).lang = quoted.language;
    $(name).parentElement.hidden = !lists[name].length;
  }
  $("share").onclick = () => share({ disease: forecast.key, date: forecast.date });
  $("newest").onclick = () => go({ date: "" });
  showAge(forecast);
}

function showAge({ date, disease: { newest } }) {
  $("past").hidden = date >= newest;
  $("past-text").textContent = say("web.past", { date: fullDay(date), newest: fullDay(newest) });
  setText("stale", date >= newest && date < today() && say("web.stale", { date: fullDay(date) }));
}

const lastDayWarning = (until) => sentences([
  until === today() && say("web.last_day"),
  until < today() && say("web.over", { until: day(until) }),
]);

/** A card may be all that is on the screen, so it says for itself that its last day to spray
 * (`until`) has come or gone, and that it is not today's. */
const showLate = ({ date, disease: { newest } }, until) => setText("late", sentences([
  lastDayWarning(until),
  (date < newest || date < today()) && say("web.old", { date: fullDay(date) }),
  date < newest && say("web.superseded"),
]));

/** Bring an answer into view, and a screen reader to it. */
function reveal(heading) {
  heading.focus({ preventScroll: true });
  const { top, bottom } = $("card").getBoundingClientRect();
  const covered = document.querySelector(".pinned").offsetHeight;
  if (top < covered || bottom > innerHeight) $("card").scrollIntoView({ block: "start" });
}
