// My field: ask for a district, a variety and a flowering date. The address holds the question.
"use strict";

let correcting = false; // whether the next date that is given is the opened field's

const isSowing = (forecast, flowering) => forecast.decisions.sowings.includes(flowering);
const isWhole = (forecast, { district, flowering }) =>
  Boolean(district) && (forecast.disease.scouting || isDate(flowering) || isSowing(forecast, flowering));

function askedField(forecast) {
  const value = (name) => asked().get(name) ?? "";
  return {
    disease: forecast.key,
    district: value("district"),
    variety: value("variety") || forecast.variety || "",
    flowering: value("flowering"),
    expected: value("expected"),
  };
}

async function prepareField() {
  const disease = askedDisease();
  const forecast = await forecastOf(await dateToShow(disease), disease);
  const saved = await Promise.all(savedFields().map(withAnswer));
  return ({ moved }) => {
    const field = askedField(forecast), editing = $("answer").hidden && !moved;
    showForecast(forecast, field.variety);
    showSaved(saved);
    follow(field);
    if (moved) showForm(forecast, field);
    $("answer").hidden = editing || asksUnknownDisease() || !isWhole(forecast, field);
    if ($("answer").hidden) return;
    const answer = answerAsRead(forecast, field);
    showAnswer(forecast, field, answer);
    $("replies").replaceChildren(...replies(forecast, field, answer));
    showKeeping(field);
  };
}

// The question

function showForm(forecast, field) {
  const { varieties, sowings } = forecast.decisions, codes = new Set([...varieties, field.variety]);
  setOptions($("variety"), [...codes].filter(Boolean).map((code) => [code, varietyName(code)]), field.variety);
  $("crop").hidden = forecast.disease.scouting;
  $("flowering").value = isDate(field.flowering) ? field.flowering : "";
  $("sown").hidden = !isSowing(forecast, field.flowering);
  setOptions($("sowing"), sowings.map((name) => [name, say(`web.sowing.${name}`)]),
    $("sown").hidden ? "usual" : field.flowering);
  complain("flowering", "undated", "");
  chooseDistrict(field.district);
  $("name").value = opened?.name ?? "";
  correcting = false;
  showChanges([]);
}

function complain(input, where, text) {
  $(input).setAttribute("aria-invalid", Boolean(text));
  $(where).textContent = text;
  if (text) $(input).focus();
}

/** An answer must not stand under a question that has changed. */
function withdrawAnswer() {
  $("answer").hidden = true;
  if ($("flowering").value) $("sown").hidden = true;
}

/** A date still to come is marked as expected, and stays so until the grower confirms it. */
function dated(flowering) {
  const unchanged = flowering === asked().get("flowering") && asked().get("expected");
  const toCome = flowering > dayOfReading(askedDisease());
  return { flowering, expected: isDate(flowering) && (toCome || unchanged) ? "yes" : "" };
}

/** The crop as the form has it. A disease that does not ask about it keeps what was given before. */
function cropInForm() {
  if ($("crop").hidden) return {};
  const sowing = $("sown").hidden ? "" : $("sowing").value;
  return { variety: $("variety").value, ...dated($("flowering").value || sowing) };
}

/** A question is always put to the newest forecast, whatever date the page was opened on. */
async function answerQuestion(question, { update = false } = {}) {
  await go({ ...question, date: "" });
  if (failed) return;
  if (update && opened) await updateOpened();
  reveal($("answer-title"));
}

function ask(event) {
  event.preventDefault();
  const district = named(districtNames(), $("district").value), date = $("flowering");
  if (!district) {
    showMatches();
    return complain("district", "found", say("web.field.which"));
  }
  if (!$("crop").hidden && (date.validity.badInput || (date.value && !isDate(date.value)))) {
    return complain("flowering", "undated", say("web.field.when"));
  }
  const crop = cropInForm();
  if (crop.flowering === "") crop.flowering = "usual";
  return answerQuestion({ district, ...crop }, { update: correcting });
}

/** What has been filled in stays, even half of a district's name. */
async function changeDisease({ target }) {
  const typed = $("district").value, district = named(districtNames(), typed);
  await go({ disease: target.value, date: "", district, ...cropInForm() });
  if (!district) $("district").value = typed;
}

// An answer that asks back

function replies(forecast, field, { kind, row }) {
  const reply = (text, date) => button(text, () => answerQuestion(date, { update: isOpened(field) }));
  if (kind === "year") {
    const meant = inNearestYear(field.flowering, row.flowering ?? forecast.date);
    return meant ? [reply(say("web.field.meant", { date: fullDay(meant) }), dated(meant))] : [];
  }
  if (kind !== "unconfirmed") return [];
  return [
    reply(say("web.field.yes", { date: day(field.flowering) }), { expected: "" }),
    button(say("web.field.another_day"), () => askForDate(field)),
    reply(say("web.field.not_yet"), dated(plusDays(dayOfReading(forecast.disease), 1))),
  ];
}

const isOpened = (field) => Boolean(opened) && isSame(opened, field);

function askForDate(field) {
  correcting = isOpened(field);
  withdrawAnswer();
  $("undated").textContent = say("web.field.began_when");
  $("flowering").value = "";
  $("flowering").focus();
}

/** The same day and month, in the year that brings it nearest to another date. */
function inNearestYear(date, near) {
  const year = Number(near.slice(0, 4)), distance = (other) => Math.abs(daysBetween(other, near));
  const candidates = [year - 1, year, year + 1].map((each) => `${each}${date.slice(4)}`).filter(isDate);
  return candidates.sort((a, b) => distance(a) - distance(b)).slice(0, 1).find((each) => each !== date);
}

$("disease").onchange = changeDisease;
$("ask").oninput = withdrawAnswer;
$("ask").onsubmit = ask;
$("unknown").onclick = (event) => {
  $("flowering").value = "";
  ask(event);
};
start(prepareField);
