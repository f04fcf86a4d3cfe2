// Finding a field's decision in a forecast, and wording it. Nothing here decides anything.
//
// A field has a `disease`, `district`, `variety` and `flowering`. The last is a date or, if the
// grower knows none, a sowing such as "usual". `expected` is not empty if nobody has seen that date.
"use strict";

const WITHOUT_A_WINDOW = ["no_spray_needed", "window_closed", "no_crop"];

/** The archived decision for a field, if there is one. */
function decisionFor(forecast, { district, variety, flowering }) {
  const { varieties, dates, sowings, numbers } = forecast.decisions, times = [...dates, ...sowings];
  const place = forecast.rows.findIndex((row) => row.district === district);
  const column = varieties.indexOf(variety), time = times.indexOf(flowering);
  if (Math.min(place, column, time) < 0) return undefined;
  return forecast.answers[numbers[(place * varieties.length + column) * times.length + time]];
}

/** A field's answer on the forecast's own date. Its `kind` is "decided", or else says why the archive
 * holds no decision. Another date's decision never stands in, since a day can change it. */
function answerFor(forecast, field) {
  const row = forecast.row(field.district);
  if (!row) return { kind: "absent" };
  if (row.advice === "no_crop") return { kind: "decided", advice: "no_crop" };
  if (forecast.disease.scouting) return { kind: "district", advice: row.advice, row };
  const found = decisionFor(forecast, field), estimated = !isDate(field.flowering);
  const flowering = estimated ? found?.flowering : field.flowering;
  if (!flowering) return { kind: "undated", advice: "no_advice" };
  const [earliest, latest] = forecast.likely_dates;
  if (!found && (flowering < earliest || flowering > latest)) return { kind: "year", row };
  const until = forecast.window_days === null ? undefined : plusDays(flowering, forecast.window_days);
  const about = { row, flowering, estimated, ...(until && { from: flowering, until }) };
  if (found?.advice) return { kind: "decided", ...found, ...about };
  if (until < forecast.date) return { kind: "closed", advice: "window_closed", ...about };
  if (flowering > forecast.date) return { kind: "ahead", ...found, ...about };
  if (found) return { kind: "undecided", ...found, row, flowering, estimated }; // archived before fields had decisions
  return { kind: "outside", advice: "no_advice", row };
}

/** The day on which a forecast is read: today for the one in force, and its own date for an older
 * one or a hindcast. */
function dayOfReading(disease, date = disease.newest) {
  const inForce = date === disease.newest && disease.kind === "issued";
  return inForce && today() > date ? today() : date;
}

/** The answer as it stands on that day. An expected date may have come, or the window opened or closed. */
function answerAsRead(forecast, field) {
  const answer = answerFor(forecast, field), readOn = dayOfReading(forecast.disease, forecast.date);
  const { row, flowering, estimated, from, until } = answer;
  if (field.expected && field.flowering <= readOn && row && !["district", "year"].includes(answer.kind)) {
    return { kind: "unconfirmed", ifSo: answerAsRead(forecast, { ...field, expected: "" }) };
  }
  if (hasWindow(answer) && until < readOn) {
    return { kind: "lapsed", advice: "window_closed", row, flowering, estimated, from, until };
  }
  if (forecast.date < flowering && flowering <= readOn) return { ...answer, kind: "outdated", advice: "no_advice" };
  return answer;
}

const hasWindow = (answer) => Boolean(answer.until) && !WITHOUT_A_WINDOW.includes(answer.advice);

/** The last day to spray, if an answer leaves a spray in question. */
function lastDay(answer) {
  if (answer.kind === "district") return answer.advice === "spray" ? answer.row.spray_until : undefined;
  if (answer.kind === "unconfirmed") return undefined;
  return hasWindow(answer) || answer.kind === "lapsed" ? answer.until : undefined;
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

/** Which fields a district's advice is for or, for a disease with an index, what it means. */
function districtMeaning(forecast, row) {
  if (row.advice === "no_crop") return "";
  const variety = forVarieties([forecast.variety]);
  if (forecast.disease.scouting) return sentences([meaningByIndex(row), variety]);
  if (!row.flowering_since || !row.spray_from || row.advice === "window_closed") return variety;
  const tense = row.flowering_since > forecast.date ? "web.for_ahead" : "web.for_begun";
  return say(tense, { dates: span(row.flowering_since, row.spray_from), variety: varietyName(forecast.variety) });
}

/** The first and last day to spray, for the earliest and the latest of those fields. */
function windowsAdvised(row) {
  if (!row.first_to_close || WITHOUT_A_WINDOW.includes(row.advice)) return [];
  const ends = new Map([[row.flowering_since, row.first_to_close], [row.spray_from, row.spray_until]]);
  const key = row.advice === "spray" ? "web.window" : "web.possible_window";
  return [...ends].map(([from, until]) => say(key, { from: day(from), until: day(until) }));
}
