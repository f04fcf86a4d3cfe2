// A district's figures, in words.
"use strict";

/** A risk class with its number, as in the bulletin. Only a probability carries a percent sign. */
function reading(status, risk, chance, index) {
  if (chance === undefined && index === undefined) return status ? say(`risk.${status}`) : "";
  const value = index === undefined ? percent(chance) : number(index);
  if (risk === "unclassed") {
    const bare = index === undefined ? value : say("web.bare_index", { value });
    return status === "outlook" ? say("web.outlook", { risk: bare }) : bare;
  }
  const word = fills.get(riskFill({ status, risk })).label; // an outlook's names its class too
  return index === undefined ? say("web.chance", { risk: word, value }) : say("line.aside", { text: word, aside: value });
}

const usualReading = (row) => reading(row.status, row.risk, row.chance, row.index);
const advisedReading = (row) =>
  reading(row.advice_status, row.advice_risk, row.advice_chance, row.index);
const aheadReading = ({ ahead_chance: chance, ahead_index: index, ahead_risk: risk = "unclassed" }) =>
  (chance ?? index) !== undefined && reading("forecast", risk, chance, index);

/** What a district's advice means, for a disease that is followed by an index. */
function meaningByIndex({ advice, reason, infection_on: infection, spray_until: until }) {
  if (infection) return say(`web.by_index.${advice}`, { infection: day(infection), until: day(until) });
  const why = reason?.split(",").map((each) => say(`why.${each}`)).join(say("marks.and"));
  return why ? say("web.by_index.because", { why }) : say(`web.by_index.${advice}`);
}

const chartCaption = ({ scouting, measures }) =>
  (scouting ? say("web.index_chart", { measure: measures[language] }) : say("web.probability_chart"));

function hectares(row) {
  if (row.status === "no_crop") return "";
  return row.hectares === undefined ? "?" : number(row.hectares);
}

const varietyName = (code) => page.varieties[code] ?? code;

/** Which classes of variety some districts' advice is for. Null stands for any variety. */
function forVarieties(codes) {
  const names = [...new Set(codes)].filter(Boolean).map(varietyName);
  if (names.length > 1) return say("web.for_varieties", { varieties: new Intl.ListFormat(language).format(names) });
  return names.length ? say("web.for_variety", { variety: names[0] }) : "";
}
