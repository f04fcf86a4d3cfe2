// The map's page: every district on one date, or one district's card and season.
"use strict";

let issues; // the forecasts of the disease shown
let chosenDate;

const datesOf = (season) => issues.filter((each) => each.season === season).map(({ date }) => date);
const chosenSeason = () => issues.find(({ date }) => date === chosenDate).season;
const urgency = (row) => fillOrder.indexOf(adviceFill(row));

async function prepareMap() {
  const calendar = await load("calendar");
  const disease = askedDisease(), district = asked().get("district") ?? "";
  const layer = asked().get("layer") === "risk" ? "risk" : "advice";
  const date = await dateToShow(disease);
  issues = issuesOf(calendar, disease);
  chosenDate = date;
  showControls();
  const forecast = await forecastOf(date, disease);
  const season = forecast.row(district)?.season ?? chosenSeason();
  const [shapes, days] = await Promise.all(
    [shapesOf(forecast, "outlines"), seasonOf(calendar, disease, district, season)]);
  return () => {
    showForecast(forecast);
    showHeadline(forecast);
    showLayer(forecast, shapes, layer, district);
    showChoice(forecast, district);
    if (district) {
      showDistrict(forecast, district, days);
      offerSeasons(calendar, disease, [{ district, season }]);
    } else {
      showEverywhere(forecast);
    }
    $("download").disabled = Boolean(district) && !days.length;
    setText("table-variety", forVarieties(district ? varietiesIn(calendar, disease, days) : [forecast.variety]));
  };
}

function showControls() {
  const dates = datesOf(chosenSeason()), seasons = [...new Set(issues.map(({ season }) => season))].reverse();
  setOptions($("season"), seasons.map((year) => [year, String(year)]), chosenSeason());
  $("date").max = dates.length - 1;
  $("date").value = dates.indexOf(chosenDate);
  showDate(chosenDate);
  // A disabled button would drop the keyboard's place.
  $("earlier").setAttribute("aria-disabled", chosenDate === issues[0].date);
  $("later").setAttribute("aria-disabled", chosenDate === issues.at(-1).date);
}

function showDate(date) {
  $("day").textContent = fullDay(date);
  $("date").setAttribute("aria-valuetext", fullDay(date));
}

/** The bulletin's own if the reader can read it, else the districts that have each advice. */
function showHeadline({ rows, quoted, variety }) {
  const ranked = [...rows].sort((a, b) => urgency(a) - urgency(b));
  const counts = [...new Set(ranked.map((row) => row.advice))].map((advice) => say("web.in_districts",
    { advice: say(`advice.${advice}`), count: rows.filter((row) => row.advice === advice).length }));
  $("headline").textContent = quoted.language === language ? quoted.headline : counts.join(" · ");
  setText("variety", forVarieties([variety]));
  $("advice").style.borderColor = fills.get(adviceFill(ranked[0])).colour;
}

function showLayer(forecast, shapes, layer, district) {
  const fillOf = layer === "risk" ? riskFill : adviceFill;
  $("layer").querySelector(`[value=${layer}]`).checked = true;
  showMap(shapes, district, (name) => {
    const row = forecast.row(name);
    const said = layer === "risk" ? usualReading(row) : say(`advice.${row.advice}`);
    return { fill: fillOf(row), title: say("line.labelled", { label: name, text: said }) };
  });
  showLegend($("legend"), forecast.rows.map(fillOf));
}

function showChoice(forecast, district) {
  const names = [...new Set([...forecast.rows.map((row) => row.district), district])].filter(Boolean);
  const options = names.sort(byName).map((name) => [name, name]);
  setOptions($("district"), [["", say("web.everywhere")], ...options], district);
  $("detail").hidden = !district;
  $("everywhere").hidden = Boolean(district);
  $("fields-note").hidden = forecast.disease.scouting;
}

const tableRow = (head, row) => html("tr", {},
  html("th", { scope: "row" }, head),
  html("td", {}, labelled(adviceFill(row))),
  html("td", {}, advisedReading(row)),
  html("td", {}, labelled(riskFill(row), usualReading(row))),
  html("td", {}, hectares(row)));

function showEverywhere(forecast) {
  const rows = [...forecast.rows].sort((a, b) => urgency(a) - urgency(b) || byName(a.district, b.district));
  offerDate(forecast, rows.map((row) => row.district));
  const link = (district) => html("a", { href: addressWith({ district }), "data-district": district }, district);
  $("districts").tBodies[0].replaceChildren(...rows.map((row) => tableRow(link(row.district), row)));
}

function showDistrict(forecast, district, days) {
  const row = forecast.row(district), spraying = !forecast.disease.scouting && row?.advice !== "no_crop";
  const link = new URLSearchParams({ disease: forecast.key, district });
  $("detail-title").textContent = district;
  showDecision(row ?? { kind: "absent" });
  showLate(forecast, row?.advice === "spray" ? row.spray_until : undefined);
  setText("meaning", row ? districtMeaning(forecast, row) : say("web.meaning.absent"));
  $("windows").replaceChildren(...(row ? windowsAdvised(row) : []).map((line) => html("li", {}, line)));
  showFacts($("facts"), !row || row.advice === "no_crop" ? {} : {
    first_decision: row.decide_on && day(row.decide_on),
    advised: spraying && advisedReading(row),
    [spraying ? "usual" : "index"]: labelled(riskFill(row), usualReading(row)),
    ahead: aheadReading(row),
    usual_flowering: row.flowering && day(row.flowering),
    hectares: hectares(row),
  }, forecast);
  $("to-field").href = `${$("to-field").dataset.page}#${link}`;
  $("to-field").hidden = !row || !spraying;
  $("by-date").hidden = !row || !spraying || !forecast.answers.some(({ advice }) => advice);
  if (!$("by-date").hidden) showDecisions(forecast, district);
  const dated = ({ issue_date: date, kind }) => (kind === "hindcast" ? say("web.of_hindcast", { text: day(date) }) : day(date));
  $("days").tBodies[0].replaceChildren(...days.map((each) => tableRow(dated(each), each)).reverse());
  $("history").hidden = !days.length;
  if (days.length) showSeason(forecast, days);
}

function showDecisions(forecast, district) {
  const { varieties, dates } = forecast.decisions;
  const heads = [say("web.fact.flowering"), ...varieties];
  $("varieties").textContent = varieties.map(varietyName).join(" · ");
  const cell = (flowering, variety) =>
    html("td", {}, answerLabel(answerFor(forecast, { district, variety, flowering })));
  $("decisions").replaceChildren(
    html("thead", {}, html("tr", {}, ...heads.map((text) => html("th", { scope: "col" }, text)))),
    html("tbody", {}, ...dates.map((date) => html("tr", {},
      html("th", { scope: "row" }, day(date)), ...varieties.map((variety) => cell(date, variety))))));
}

/** A bar a day. A day without a value is hatched to the top, so that it cannot pass for a low one. */
function showSeason({ output, disease, date: chosen }, rows) {
  const first = rows[0].issue_date, days = daysBetween(first, rows.at(-1).issue_date) + 1;
  const { x, y, step, top, bottom } = showAxes($("chart"), { output, rows, first, days, room: 20 });
  for (const row of rows) {
    const date = row.issue_date, middle = x(daysBetween(first, date));
    const tall = valueOf(row) === undefined ? bottom - top : Math.max(1.5, bottom - y(valueOf(row)));
    const bar = (from, height, fill, text) => svg("rect",
      { x: middle - step / 2, width: step, y: from, height, fill: paint(fill), "data-date": date },
      svg("title", {}, say("line.labelled", { label: day(date), text })));
    $("chart").append(bar(bottom - tall, tall, riskFill(row), usualReading(row)),
      bar(bottom + 6, 14, adviceFill(row), say(`advice.${row.advice}`)));
    if (date === chosen) $("chart").append(svg("path", { d: `M${middle - 4} 2h8l-4 9z` }));
  }
  showLegend($("chart-legend"), rows.flatMap((row) => [riskFill(row), adviceFill(row)]));
  $("caption").textContent = sentences([chartCaption(disease), say("web.strip")]);
}

// Controls

/** The newest date is left out of the address, so that a bookmark shows each morning's forecast. */
const goTo = (date) => date && go({ date: date === issues.at(-1).date ? "" : date });
const step = (by) => goTo(issues[issues.findIndex(({ date }) => date === chosenDate) + by]?.date);

$("disease").onchange = ({ target }) => go({ disease: target.value });
$("season").onchange = ({ target }) => goTo(datesOf(Number(target.value)).at(-1));
$("date").onchange = ({ target }) => goTo(datesOf(chosenSeason())[target.value]);
$("date").oninput = ({ target }) => showDate(datesOf(chosenSeason())[target.value]);
$("earlier").onclick = () => step(-1);
$("later").onclick = () => step(1);
$("layer").onchange = ({ target }) => go({ layer: target.value });
$("district").onchange = ({ target }) => go({ district: target.value });
$("view").onclick = async (event) => {
  const { district, date } = event.target.dataset;
  if (date) goTo(date);
  if (!district) return;
  event.preventDefault();
  await go({ district });
  reveal($("detail-title"));
};
start(prepareMap);
