// My field's answer: the card, the dry days, and how far to trust it.
"use strict";

function showAnswer(forecast, field, answer) {
  const { advice, status, risk, chance, gain, row } = answer;
  const gained = gain !== undefined && !["wait", "no_advice"].includes(advice) && number(gain, { signDisplay: "always" });
  $("answer-title").textContent = field.district;
  $("about").textContent = [forecast.disease.names[language], ...describe(forecast, field)].join(" · ");
  showDecision(answer);
  showLate(forecast, lastDay(answer));
  $("meaning").textContent = sentences(meaning(forecast, field, answer));
  setText("estimate", answer.estimated && estimate(field, answer));
  showFacts($("facts"), {
    decide_on: answer.decide_on && day(answer.decide_on),
    from: hasWindow(answer) && day(answer.from),
    until: hasWindow(answer) && day(answer.until),
    chance: chance === undefined || status === "outlook"
      ? reading(status, risk, chance) : percent(chance),
    gain: gained && say("table.kg_ha", { value: gained }),
    index: answer.kind === "district" && usualReading(row),
    ahead: answer.kind === "district" && aheadReading(row),
  }, forecast);
  showRain(forecast, answer);
  $("reasons").replaceChildren(...reasons(forecast, answer).map((line) => html("li", {}, line)));
}

/** The variety and the date that were given, if the disease needs them. */
function describe(forecast, { variety, flowering, expected }) {
  if (forecast.disease.scouting) return [];
  if (!isDate(flowering)) return [varietyName(variety), say("web.field.not_known")];
  const seen = !expected && flowering <= dayOfReading(forecast.disease, forecast.date);
  return [varietyName(variety), say(seen ? "web.field.flowered" : "web.field.will_flower", { date: fullDay(flowering) })];
}

function meaning(forecast, field, answer) {
  const { kind, advice, row, estimated, ifSo } = answer;
  const dates = Object.fromEntries(
    ["from", "until", "decide_on"].map((name) => [name, answer[name] && day(answer[name])]));
  if (kind === "district") return [districtMeaning(forecast, row)];
  if (kind === "undecided") {
    const usual = say("web.meaning.undecided", { advice: say(`advice.${row.advice}`) });
    return [usual, districtMeaning(forecast, row), ...windowsAdvised(row)];
  }
  if (kind === "unconfirmed") {
    const until = hasWindow(ifSo) && say("web.meaning.if_so", { until: day(ifSo.until) });
    return [say("web.meaning.unconfirmed", { date: day(field.flowering) }), until];
  }
  if (kind === "year") return [say("web.meaning.year", { date: fullDay(field.flowering) }), mostFields(row)];
  if (estimated && ["spray", "window_closed"].includes(advice)) return [say(`web.estimated.${advice}`, dates)];
  if (advice === "window_closed") return [say("web.meaning.window_closed", dates)];
  if (advice === "spray" && answer.until === forecast.date) return [say("web.meaning.spray_last", dates)];
  if (kind === "decided") return [say(`web.meaning.${advice}`, dates)];
  return [say(`web.meaning.${kind}`), ["ahead", "outside"].includes(kind) && !estimated && mostFields(row)];
}

const mostFields = ({ first_flowering: first, last_flowering: last }) =>
  first && last && say("web.meaning.most_fields", { dates: span(first, last) });

/** Which date stands in for the one that the grower does not know. */
const estimate = (field, { flowering, row }) => sentences([
  say(`web.estimated.${field.flowering}`, { date: day(flowering) }), mostFields(row), say("web.estimated.check")]);

function showRain({ spray_days: days, date: issued }, answer) {
  $("weather").hidden = !hasWindow(answer);
  if (!hasWindow(answer)) return;
  const within = ({ date }) => answer.from <= date && date <= answer.until;
  const own = days.filter(within), dry = own.filter(({ kind }) => kind !== "wet");
  const open = daysBetween(answer.from > issued ? answer.from : issued, answer.until) + 1;
  const list = new Intl.ListFormat(language).format(dry.map(({ date }) => day(date)));
  const lines = [
    dry.length && say("web.dry.some", { days: list, count: dry.length }),
    own.length && !dry.length && say("web.dry.none"),
    own.length < open && say(own.length ? "web.dry.partly" : "web.dry.beyond"),
  ];
  $("dry").textContent = days.length ? sentences(lines) : say("dry.unknown");
  $("rain").hidden = $("rain-note").hidden = !own.length;
  $("rain").replaceChildren(...own.map(({ date, kind, rain_mm: rain }) => html("li", { class: kind },
    html("b", {}, day(date)), " ", html("span", {}, say(`dry.${kind}`)), " ",
    html("span", {}, say("dry.mm", { rain })))));
}

/** How far to trust this answer. */
function reasons(forecast, { kind, advice, doubt, rests_on: basis, chance }) {
  if (kind === "district") return [forecast.disease.evidence[language], say("web.trust.index")];
  const why = doubt && say(`doubt.${doubt}`), open = advice && advice !== "window_closed";
  const doubted = basis === "base_rate" ? "web.trust.base_rate" : "web.trust.doubt";
  return [
    open && why && say(doubted, { why }),
    open && !why && basis === "chance" && say("web.trust.tested"),
    open && basis && forecast.break_even !== null && say("web.trust.break_even", { chance: forecast.break_even }),
    chance !== undefined && say("web.trust.district"),
    forecast.disease.record[language],
  ].filter(Boolean);
}
