// Finding a field's decision in a forecast, and wording it. Nothing here decides anything.
"use strict";

const WITHOUT_A_WINDOW = ["no_spray_needed", "window_closed", "no_crop"];

/** The archived decision for a district, variety and flowering date, if there is one. */
function decisionFor(forecast, { district, variety, flowering }) {
  const { varieties, dates, numbers } = forecast.decisions;
  const place = forecast.rows.findIndex((row) => row.district === district);
  const column = varieties.findIndex(({ code }) => code === variety), date = dates.indexOf(flowering);
  if (Math.min(place, column, date) < 0) return undefined;
  return forecast.answers[numbers[(place * varieties.length + column) * dates.length + date]];
}

/** A field's answer. Its `kind` is "decided", or else says why the archive holds no decision.
 * Another date's decision never stands in, since a day can change it. */
function answerFor(forecast, field) {
  const row = forecast.row(field.district);
  if (!row) return { kind: "absent" };
  if (row.advice === "no_crop") return { kind: "decided", advice: "no_crop" };
  if (forecast.disease.scouting) return { kind: "district", advice: row.advice, row };
  const found = decisionFor(forecast, field), { flowering } = field;
  const until = forecast.window_days === null ? undefined : plusDays(flowering, forecast.window_days);
  const window = until ? { from: flowering, until } : {};
  if (found?.advice) return { kind: "decided", ...found, ...window };
  if (until < forecast.date) return { kind: "closed", advice: "window_closed", ...window };
  if (found) return { kind: "undecided", ...found, row }; // archived before fields had decisions
  if (until && flowering > forecast.date) return { kind: "ahead", ...window };
  return { kind: "outside", advice: "no_advice" };
}

const answerLabel = (answer) =>
  answer.advice ? labelled(adviceFill(answer)) : say(`web.answer.${answer.kind}`);

/** The fact "index" goes under the name of the disease's own number. */
function showFacts(list, facts, { disease }) {
  const title = (name) => (name === "index" ? disease.measures[language] : say(`web.fact.${name}`));
  list.replaceChildren(...Object.entries(facts).filter(([, value]) => value).map(([name, value]) =>
    html("div", { "data-fact": name }, html("dt", {}, title(name)), html("dd", {}, value))));
}

function showDecision(answer) {
  $("decision").replaceChildren(answerLabel(answer));
  $("card").style.borderColor = answer.advice ? fills.get(adviceFill(answer)).colour : "";
}

/** Which fields a district's advice is for, in the tense that the forecast's date calls for. */
function fieldsAdvised(forecast, row) {
  if (!row.flowering_since || !row.spray_from || row.advice === "window_closed") return "";
  const dates = span(row.flowering_since, row.spray_from);
  const tense = row.flowering_since > forecast.date ? "web.for_ahead" : "web.for_begun";
  return say(tense, { dates, variety: varietyName(forecast, forecast.variety) });
}

/** The first and last day to spray, for the earliest and the latest of those fields. */
function windowsAdvised(row) {
  if (!row.first_to_close || WITHOUT_A_WINDOW.includes(row.advice)) return [];
  const ends = new Map([[row.flowering_since, row.first_to_close], [row.spray_from, row.spray_until]]);
  const key = row.advice === "spray" ? "web.window" : "web.possible_window";
  return [...ends].map(([from, until]) => say(key, { from: day(from), until: day(until) }));
}

const varietyName = (forecast, code) =>
  forecast.decisions.varieties.find((each) => each.code === code)?.names[language] ?? code;
