// Districts and seasons side by side. The address lists them, as line=2024:Elm Ford.
"use strict";

// Each line has a dash and a mark of its own, so its colour is never needed.
const STYLES = [
  { colour: "#1f4e79", dash: "none", mark: "a4 4 0 1 0 .01 0z" },
  { colour: "#a11d33", dash: "8 4", mark: "h4v8h-8v-8z" },
  { colour: "#1b6b4a", dash: "2 3", mark: "l5 8h-10z" },
  { colour: "#8a5a00", dash: "10 3 2 3", mark: "l5 4l-5 5l-5-5z" },
  { colour: "#5b3f94", dash: "4 7", mark: "h5l-5 9l-5-9z" },
];

let inView = [];
let offeredFor; // the disease whose seasons are on offer

const askedLines = () =>
  [...new Set(asked().getAll("line"))].filter((line) => /^\d{4}:./s.test(line)).slice(0, STYLES.length);

/** A row's day as if its season were 2000, which is a leap year. */
function sameDay({ issue_date: date, season }) {
  const moved = `${Number(date.slice(0, 4)) - season + 2000}${date.slice(4)}`;
  return isDate(moved) ? moved : moved.replace("02-29", "03-01");
}

async function prepareComparison() {
  const calendar = await load("calendar"), disease = askedDisease();
  const lines = await Promise.all(askedLines().map(async (line, place) => {
    const season = Number(line.slice(0, 4)), district = line.slice(5);
    const rows = await seasonOf(calendar, disease, district, season);
    return { line, district, season, rows, name: say("web.compare.line", { district, season }), style: STYLES[place] };
  }));
  return () => {
    const names = calendar.districts.map(([name]) => name).sort(byName);
    setOptions($("district"), names.map((name) => [name, name]), $("district").value);
    showSeasons(calendar, disease);
    const full = lines.length === STYLES.length;
    $("submit").setAttribute("aria-disabled", full);
    $("hint").textContent = say(full ? "web.compare.full" : "web.compare.hint", { count: STYLES.length });
    $("lines").replaceChildren(...lines.map(keyEntry));
    inView = lines.flatMap(({ rows }) => rows);
    $("compared").hidden = !inView.length;
    if (!inView.length) return;
    const dates = [...new Set(inView.map(sameDay))].sort();
    showLines(disease, lines, dates);
    showTable(lines, dates);
    setText("variety", forVarieties(varietiesIn(calendar, disease, inView)));
    offerSeasons(calendar, disease, lines);
  };
}

/** Each crop has its own seasons, so a disease starts on the newest that it has. */
function showSeasons(calendar, disease) {
  const seasons = [...new Set(issuesOf(calendar, disease).map(({ season }) => season))].sort((a, b) => b - a);
  const chosen = offeredFor === disease.key ? $("season").value : seasons[0];
  setOptions($("season"), seasons.map((year) => [year, String(year)]), chosen);
  offeredFor = disease.key;
}

const stroke = ({ colour, dash }, d) =>
  svg("path", { d, stroke: colour, "stroke-dasharray": dash, "stroke-width": 2, fill: "none" });
const mark = ({ colour, mark: shape }, x, y, hollow) =>
  svg("path", { d: `M${x} ${y - 4}${shape}`, stroke: colour, fill: hollow ? "#fff" : colour, class: "mark" });

function keyEntry({ line, name, rows, style }) {
  const sample = svg("svg", { class: "sample", "aria-hidden": true }, stroke(style, "M0 8h48"), mark(style, 24, 8));
  const remove = button(say("web.remove"), async () => {
    await go({ line: askedLines().filter((each) => each !== line) });
    $("submit").focus();
  }, { class: "link", "aria-label": say("web.remove_named", { name }) });
  return html("li", {}, sample, html("span", {}, rows.length ? name : say("web.compare.none", { name })), remove);
}

/** A day without a forecast or a value breaks its line, so that it cannot pass for a known one. */
function showLines(disease, lines, dates) {
  const { output } = disease;
  const [first] = dates, days = daysBetween(first, dates.at(-1)) + 1;
  const { x, y } = showAxes($("chart"), { output, rows: inView, first, days, room: 2 });
  for (const { rows, style } of lines) {
    const marks = [];
    let path = "", previous;
    for (const row of rows.filter((each) => valueOf(each) !== undefined)) {
      const point = [x(daysBetween(first, sameDay(row))), y(valueOf(row))];
      const follows = previous && daysBetween(previous.issue_date, row.issue_date) === 1;
      path += `${follows ? "L" : "M"}${point}`;
      marks.push(mark(style, ...point, row.status === "outlook"));
      previous = row;
    }
    $("chart").append(stroke(style, path), ...marks);
  }
  const hollow = inView.some((row) => row.status === "outlook") && say("web.compare.hollow");
  $("caption").textContent = sentences([chartCaption(disease), say("web.compare.gap"), hollow]);
}

function showTable(lines, dates) {
  const byDay = lines.map(({ rows }) => new Map(rows.map((row) => [sameDay(row), row])));
  const told = (row) => [labelled(adviceFill(row)), " ",
    row.kind === "hindcast" ? say("web.of_hindcast", { text: usualReading(row) }) : usualReading(row)];
  const cell = (row, { name }) => html("td", { "data-name": name }, html("div", {}, ...(row ? told(row) : "–")));
  const heads = [say("web.date"), ...lines.map(({ name }) => name)];
  $("days").replaceChildren(
    html("thead", {}, html("tr", {}, ...heads.map((text) => html("th", { scope: "col" }, text)))),
    html("tbody", {}, ...dates.map((date) => html("tr", {},
      html("th", { scope: "row" }, day(date)), ...byDay.map((rows, place) => cell(rows.get(date), lines[place]))))));
}

$("disease").onchange = ({ target }) => go({ disease: target.value });
$("add").onsubmit = (event) => {
  event.preventDefault();
  const lines = new Set([...askedLines(), `${$("season").value}:${$("district").value}`]);
  if (lines.size <= STYLES.length) go({ line: [...lines] });
};
$("share").onclick = () => share({ disease: askedDisease().key });
start(prepareComparison);
