// Fills, the map of districts, and the axes of a chart.
"use strict";

const fills = new Map(page.fills);
const fillOrder = [...fills.keys()];
const MOST_NAMED = 60;

const svg = (tag, attributes = {}, ...children) => filled(
  document.createElementNS(document.querySelector(".patterns").namespaceURI, tag), attributes, children);

const adviceFill = (row) => `advice-${row.advice}`;
const riskFill = (row) => `${row.status === "outlook" ? "outlook" : "risk"}-${row.risk}`;
const paint = (name) => (fills.get(name).strokes ? `url(#${name})` : fills.get(name).colour);

function labelled(name, text = fills.get(name).label) {
  const square = svg("rect", { width: 48, height: 48, fill: paint(name) });
  const swatch = svg("svg", { class: "swatch", "aria-hidden": true }, square);
  return html("span", { class: `marked ${name}` }, swatch, html("span", {}, text));
}

function showLegend(list, used) {
  const present = fillOrder.filter((name) => used.includes(name));
  const distinct = new Map(present.map((name) => [fills.get(name).label, name]));
  list.replaceChildren(...[...distinct.values()].map((name) => html("li", {}, labelled(name))));
}

/** `look(district)` gives each one's `fill`, if it has one, and the `title` to show over it. */
function showMap({ width, height, bar, districts }, chosen, look) {
  const map = $("map"), base = height + 22;
  map.setAttribute("viewBox", `-4 -4 ${Math.max(width, bar.length + 90) + 8} ${height + 40}`);
  map.classList.toggle("many", districts.length > MOST_NAMED);
  map.replaceChildren(
    ...districts.map(({ name, path }) => {
      const { fill, title } = look(name);
      const painted = fill ? { fill: paint(fill), "data-fill": fill } : { class: "plain" };
      return svg("path", { d: path, "data-district": name, ...painted }, svg("title", {}, title));
    }),
    ...districts.filter(({ name }) => name === chosen)
      .map(({ path }) => svg("path", { d: path, class: "chosen" })),
    svg("path", { d: `M0 ${base - 5}v5h${bar.length}v-5`, fill: "none" }),
    svg("text", { x: bar.length + 8, y: base + 3 }, bar.label),
  );
  if (districts.length <= MOST_NAMED) nameDistricts(districts);
}

/** Each in turn, unless its name would cover one already placed, or would not fit. */
function nameDistricts(districts) {
  const placed = [], right = $("map").viewBox.baseVal.width - 8;
  for (const { name, centre: [x, y] } of districts) {
    const label = $("map").appendChild(svg("text", { x, y, dy: "0.35em", "text-anchor": "middle" }, name));
    const half = label.getBBox().width / 2;
    label.setAttribute("x", Math.max(half, Math.min(x, right - half)));
    const box = label.getBBox();
    const covers = (other) => box.x < other.x + other.width && other.x < box.x + box.width
      && box.y < other.y + other.height && other.y < box.y + box.height;
    if (box.width > right || placed.some(covers)) label.remove();
    else placed.push(box);
  }
}

const valueOf = (row) => row.chance ?? row.index;

/** Draws the axes for `days` days from `first`, with `room` pixels free between them and the dates.
 * Returns where a day and a value lie. A unit is a pixel, so the labels keep their size. */
function showAxes(chart, { output, rows, first, days, room }) {
  const whole = Math.max(chart.parentElement.clientWidth, 240);
  const left = 46, width = whole - left - 6, top = 14, height = 170, bottom = top + height;
  const step = width / Math.max(days, 10);
  const peak = Math.max(0, ...rows.map((row) => valueOf(row) ?? 0)) || 1;
  const rounded = [1, 2, 4, 8, 10].map((n) => n * 10 ** Math.floor(Math.log10(peak)));
  const most = output === "probability" ? 100 : rounded.find((n) => n >= peak);
  const x = (offset) => left + (offset + 0.5) * step, y = (value) => bottom - (value / most) * height;
  chart.setAttribute("viewBox", `0 0 ${whole} ${bottom + room + 24}`);
  chart.replaceChildren(...[0, 0.25, 0.5, 0.75, 1].flatMap((share) => {
    const value = share * most;
    const text = output === "probability" ? percent(value) : number(value, { maximumSignificantDigits: 3 });
    return [svg("line", { x1: left, x2: left + width, y1: y(value), y2: y(value), class: "grid" }),
      svg("text", { x: left - 4, y: y(value) + 4, "text-anchor": "end" }, text)];
  }));
  for (let offset = 0; offset < days; offset += Math.ceil(80 / step)) {
    const place = { x: x(offset), y: bottom + room + 17, "text-anchor": "middle" };
    const label = chart.appendChild(svg("text", place, day(plusDays(first, offset))));
    if (x(offset) + label.getBBox().width / 2 > whole) label.remove();
  }
  return { x, y, step, top, bottom };
}
