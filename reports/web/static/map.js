// The map's page. The data arrives already worded, and is only ever set as text.
"use strict";

const received = Object.create(null); // the scripts in data/ fill this in

(() => {
  const $ = (id) => document.getElementById(id);
  const index = JSON.parse($("index").textContent);
  const fills = new Map(index.fills);
  const order = [...fills.keys()];
  const MOST_NAMED = 60;
  const DAY = 86400000;

  function filled(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }
  const html = (tag, attributes = {}, ...children) =>
    filled(document.createElement(tag), attributes, children);
  const svg = (tag, attributes = {}, ...children) =>
    filled(document.createElementNS($("map").namespaceURI, tag), attributes, children);
  const paint = (name) => (fills.get(name).strokes ? `url(#${name})` : fills.get(name).colour);
  const swatch = (name) =>
    svg("svg", { class: "swatch" }, svg("rect", { width: 24, height: 24, fill: paint(name) }));
  const labelled = (name, text = fills.get(name).label) =>
    html("span", { class: "marked" }, swatch(name), text);

  // Data

  const loading = new Map();

  function load(name) {
    if (!loading.has(name)) {
      const script = html("script", { src: `data/${name}.js?v=${index.months[name] ?? ""}` });
      loading.set(name, new Promise((resolve, reject) => {
        script.onload = () => resolve(received[name]);
        script.onerror = () => {
          loading.delete(name);
          reject(new Error(`${script.src} did not load`));
        };
      }));
      document.head.append(script);
    }
    return loading.get(name);
  }

  /** A date's sheet for a disease, with `rows()` and `row(district)`. */
  async function sheetOf(date, disease) {
    const { sheets, columns } = await load(date.slice(0, 7));
    const sheet = sheets.find((each) => each.date === date && each.disease === disease);
    const at = (position) => Object.fromEntries(
      Object.entries(columns).map(([name, { values, codes }]) => [name, values[codes[position]]]));
    const { start, end } = sheet;
    return {
      ...sheet,
      rows: () => Array.from({ length: end - start }, (_, offset) => at(start + offset)),
      row(district) {
        const { values, codes } = columns.district;
        const offset = codes.slice(start, end).indexOf(values.indexOf(district));
        return offset < 0 ? null : at(start + offset);
      },
    };
  }

  // What is shown. The address holds it, so that a view can be shared.

  let state;
  const issues = () => index.issues[state.disease];
  const newest = () => issues().at(-1)[0];
  const seasonNow = () => issues().find(([date]) => date === state.date)[1];
  const datesOf = (season) => issues().filter((each) => each[1] === season).map(([date]) => date);

  function fromAddress() {
    const asked = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    state = { disease: $("disease").options[0].value, layer: "advice", district: "", date: "" };
    if (Object.hasOwn(index.issues, asked.disease ?? "")) state.disease = asked.disease;
    if (asked.layer === "risk") state.layer = "risk";
    change({ district: asked.district ?? "", date: asked.date ?? "" });
  }

  let addressTimer;

  function change(changes) {
    Object.assign(state, changes);
    // A date that this disease lacks gives way to the last one before it.
    const until = issues().filter(([date]) => !state.date || date <= state.date);
    state.date = (until.at(-1) ?? issues()[0])[0];
    // The newest date is left out, so that a bookmark shows each morning's forecast.
    const kept = Object.entries(state).filter(([, value]) => value && value !== newest());
    clearTimeout(addressTimer); // browsers limit how often the address may change
    addressTimer = setTimeout(() => history.replaceState(null, "", `#${new URLSearchParams(kept)}`), 200);
    showControls();
    show();
  }

  function showControls() {
    const season = seasonNow(), dates = datesOf(season);
    const seasons = [...new Set(issues().map((each) => each[1]))].reverse();
    $("season").replaceChildren(...seasons.map((year) => html("option", {}, String(year))));
    $("season").value = season;
    $("disease").value = state.disease;
    $("date").max = dates.length - 1;
    $("date").value = dates.indexOf(state.date);
    $("earlier").disabled = state.date === issues()[0][0];
    $("later").disabled = state.date === newest();
    $("layer").querySelector(`[value=${state.layer}]`).checked = true;
  }

  let turn = 0;

  /** Nothing changes until all has loaded, so one date's colours never stand under another's name. */
  async function show() {
    const own = ++turn, { date, disease, district } = state;
    $("forecast").setAttribute("aria-busy", "true");
    try {
      const dates = district ? datesOf(seasonNow()) : [];
      const [sheet, ...season] = await Promise.all([date, ...dates].map((d) => sheetOf(d, disease)));
      const shapes = await load(sheet.shapes);
      if (own !== turn) return;
      $("forecast").hidden = false;
      $("failed").hidden = true;
      const rows = sheet.rows();
      showText(sheet, rows);
      showMap(shapes, rows);
      showDistrict(sheet, rows, season);
    } catch (error) {
      if (own !== turn) return;
      $("forecast").hidden = true;
      $("failed").hidden = false;
      $("day").textContent = "";
      console.error(error);
    }
    $("forecast").setAttribute("aria-busy", "false");
  }

  // Drawing

  const urgency = (row) => order.indexOf(row.advice);

  function showText(sheet, rows) {
    const today = new Date().toLocaleDateString("sv", { timeZone: index.timezone }); // as 2024-09-20
    $("day").textContent = sheet.full_day;
    $("date").setAttribute("aria-valuetext", sheet.full_day);
    $("past").hidden = sheet.date === newest();
    $("stale").hidden = sheet.date !== newest() || sheet.date >= today;
    $("headline").textContent = sheet.headline;
    $("advice").style.borderColor = fills.get(order[Math.min(...rows.map(urgency))]).colour;
    $("dateline").textContent = sheet.dateline;
    $("pdf").href = `bulletins/${sheet.file}?v=${sheet.revision}`;
    $("comment").hidden = !sheet.comment;
    $("comment").textContent = sheet.comment ? `${sheet.comment.text}\n— ${sheet.comment.signed}` : "";
    for (const text of document.querySelectorAll("[data-output]")) {
      text.hidden = text.dataset.output !== sheet.output;
    }
    for (const name of ["notes", "trust", "gaps", "credits"]) {
      $(name).replaceChildren(...sheet[name].map((line) => html("li", {}, line)));
      if (name !== "notes") $(name).parentElement.hidden = !sheet[name].length;
    }
  }

  function showLegend(list, used) {
    const shown = order.filter((name) => used.includes(name));
    const distinct = new Map(shown.map((name) => [fills.get(name).label, name]));
    list.replaceChildren(...[...distinct.values()].map((name) => html("li", {}, labelled(name))));
  }

  function showMap({ width, height, bar, districts }, rows) {
    const byName = new Map(rows.map((row) => [row.district, row]));
    const map = $("map"), base = height + 22;
    map.setAttribute("viewBox", `-4 -4 ${Math.max(width, bar.length + 90) + 8} ${height + 40}`);
    map.classList.toggle("many", districts.length > MOST_NAMED);
    map.replaceChildren(
      ...districts.map(({ name, path }) => {
        const row = byName.get(name), fill = row[state.layer];
        const said = state.layer === "risk" ? row.reading : fills.get(fill).label;
        const attributes = { d: path, fill: paint(fill), "data-district": name, "data-fill": fill };
        return svg("path", attributes, svg("title", {}, `${name}: ${said}`));
      }),
      ...districts.filter(({ name }) => name === state.district)
        .map(({ path }) => svg("path", { d: path, class: "chosen" })),
      svg("path", { d: `M0 ${base - 5}v5h${bar.length}v-5`, fill: "none" }),
      svg("text", { x: bar.length + 8, y: base + 3 }, bar.label),
    );
    if (districts.length <= MOST_NAMED) nameDistricts(districts);
    showLegend($("legend"), rows.map((row) => row[state.layer]));
  }

  /** Each in turn, unless its name would cover one already placed. */
  function nameDistricts(districts) {
    const placed = [], right = $("map").viewBox.baseVal.width - 8;
    for (const { name, centre: [x, y] } of districts) {
      const label = $("map").appendChild(svg("text", { x, y, dy: "0.35em", "text-anchor": "middle" }, name));
      const half = label.getBBox().width / 2;
      label.setAttribute("x", Math.max(half, Math.min(x, right - half)));
      const box = label.getBBox();
      const covers = (other) => box.x < other.x + other.width && other.x < box.x + box.width
        && box.y < other.y + other.height && other.y < box.y + box.height;
      if (placed.some(covers)) label.remove();
      else placed.push(box);
    }
  }

  const tableRow = (head, row) => html("tr", {},
    html("th", { scope: "row" }, head),
    html("td", {}, labelled(row.advice)),
    html("td", {}, row.today),
    html("td", {}, labelled(row.risk, row.reading)),
    html("td", {}, row.hectares));

  function showDistrict(sheet, rows, season) {
    const byName = new Intl.Collator(document.documentElement.lang).compare;
    const names = [...new Set([...rows.map((row) => row.district), state.district])].filter(Boolean);
    const options = names.sort(byName).map((name) => html("option", { value: name }, name));
    $("district").replaceChildren($("district").options[0], ...options);
    $("district").value = state.district;
    $("detail").hidden = !state.district;
    $("everywhere").hidden = Boolean(state.district);
    if (!state.district) {
      rows.sort((a, b) => urgency(a) - urgency(b) || byName(a.district, b.district));
      const link = (name) => html("a", { href: "#", "data-district": name }, name);
      $("districts").tBodies[0].replaceChildren(...rows.map((row) => tableRow(link(row.district), row)));
      return;
    }
    const row = sheet.row(state.district);
    $("absent").hidden = Boolean(row);
    for (const fact of $("facts").children) {
      const { field } = fact.dataset, text = row?.[field] ?? "";
      const marked = { advice: () => labelled(text), reading: () => labelled(row.risk, text) }[field];
      fact.hidden = !text;
      fact.lastChild.replaceChildren(text && marked ? marked() : text);
    }
    const days = season.map((own) => ({ sheet: own, row: own.row(state.district) })).filter((day) => day.row);
    const dated = ({ day, kind }) => (kind === "hindcast" ? `${day} (${index.hindcast})` : day);
    $("days").tBodies[0].replaceChildren(...days.map((day) => tableRow(dated(day.sheet), day.row)).reverse());
    $("chart").parentElement.hidden = !days.length;
    if (days.length) showChart(sheet, days);
  }

  /** A bar a day. A day without a value is hatched to the top, so that it cannot pass for a low one. */
  function showChart(sheet, days) {
    const left = 46, width = 390, top = 14, height = 156, bottom = top + height;
    const first = Date.parse(days[0].sheet.date);
    const offset = (own) => (Date.parse(own.date) - first) / DAY;
    const step = width / Math.max(offset(days.at(-1).sheet) + 1, 10);
    const x = (own) => left + offset(own) * step;
    const chance = sheet.output === "probability";
    const peak = Math.max(...days.map(({ row }) => row.value ?? 0)) || 1;
    const most = chance ? 1 : [1, 2, 4, 8, 10].map((n) => n * 10 ** Math.floor(Math.log10(peak))).find((n) => n >= peak);
    const tick = new Intl.NumberFormat(document.documentElement.lang,
      chance ? { style: "percent" } : { maximumSignificantDigits: 3 });
    const parts = [0, 0.25, 0.5, 0.75, 1].flatMap((share) => {
      const y = bottom - share * height;
      return [svg("line", { x1: left, x2: left + width, y1: y, y2: y }),
        svg("text", { x: left - 4, y: y + 4, "text-anchor": "end" }, tick.format(share * most))];
    });
    let free = 0;
    for (const { sheet: own, row } of days) {
      const tall = row.value === undefined ? height : Math.max(1.5, (row.value / most) * height);
      const column = { x: x(own), width: step, "data-date": own.date }, middle = x(own) + step / 2;
      const bar = (y, size, fill, text) =>
        svg("rect", { ...column, y, height: size, fill: paint(fill) }, svg("title", {}, `${own.day}: ${text}`));
      parts.push(bar(bottom - tall, tall, row.risk, row.reading),
        bar(bottom + 6, 14, row.advice, fills.get(row.advice).label));
      if (own.date === sheet.date) parts.push(svg("path", { d: `M${middle - 4} 2h8l-4 9z` }));
      if (middle >= free) {
        parts.push(svg("text", { x: Math.min(middle, 408), y: bottom + 36, "text-anchor": "middle" }, own.day));
        free = middle + 85;
      }
    }
    $("chart").replaceChildren(...parts);
    showLegend($("chart-legend"), days.flatMap(({ row }) => [row.risk, row.advice]));
  }

  // Controls

  function step(by) {
    const dates = issues().map(([date]) => date);
    change({ date: dates[dates.indexOf(state.date) + by] ?? state.date });
  }

  $("disease").onchange = ({ target }) =>
    change({ disease: target.value, date: state.date === newest() ? "" : state.date });
  $("season").onchange = ({ target }) => change({ date: datesOf(Number(target.value)).at(-1) });
  $("date").oninput = ({ target }) => change({ date: datesOf(seasonNow())[target.value] });
  $("earlier").onclick = () => step(-1);
  $("later").onclick = () => step(1);
  $("newest").onclick = () => change({ date: "" });
  $("layer").onchange = ({ target }) => change({ layer: target.value });
  $("district").onchange = ({ target }) => change({ district: target.value });
  $("forecast").onclick = (event) => {
    const { district, date } = event.target.dataset;
    if (!district && !date) return;
    event.preventDefault();
    change(date ? { date } : { district });
    // On a phone the district's season lies below the map.
    if (district) $("district").scrollIntoView({ block: "nearest" });
  };
  addEventListener("hashchange", fromAddress);
  // A tab left open overnight must own up to its age.
  document.addEventListener("visibilitychange", () => document.hidden || show());
  fromAddress();
})();
