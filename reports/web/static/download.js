// The table in view as CSV, with the archive's own values and names. docs/web.md describes them.
"use strict";

/** The button saves some districts' rows of one date, in their order. */
function offerDate({ key, date, revision }, districts) {
  offerDownload(async () => {
    const rows = unpacked(await load(`${date}-download`)).filter((row) => row.disease === key);
    const byDistrict = new Map(rows.map((row) => [row.district, row]));
    return { name: [key, date, `r${revision}`], rows: districts.map((name) => byDistrict.get(name)) };
  });
}

/** The button saves every day of some `lines`, each a district in a season. */
function offerSeasons(calendar, disease, lines) {
  offerDownload(async () => {
    const seasons = await Promise.all(
      lines.map(({ district, season }) => seasonOf(calendar, disease, district, season, "-download")));
    const names = seasons.filter((rows) => rows.length).map(([row]) => `${row.district_id}-${row.season}`);
    const rows = seasons.flat(), newest = rows.map((row) => row.issue_date).sort().at(-1);
    return { name: [disease.key, ...names, newest], rows };
  });
}

/** `table()` gives the `rows`, and the parts of a `name` that tells them from any other table. */
function offerDownload(table) {
  $("not-downloaded").textContent = "";
  $("download").onclick = async () => {
    try {
      const { name, rows } = await table(), label = document.querySelector(".synthetic") ? "synthetic-" : "";
      html("a", { href: URL.createObjectURL(csvFile(rows)), download: `${label}${name.join("_")}.csv` }).click();
      $("not-downloaded").textContent = "";
    } catch {
      $("not-downloaded").textContent = say("web.not_downloaded");
    }
  };
}

/** Text that a spreadsheet would run starts with an apostrophe. */
function csvFile(rows) {
  const cell = (value) => typeof value === "string"
    ? `"${value.replace(/^(?=\s*[=+\-@]|[\t\r])/, "'").replaceAll('"', '""')}"`
    : value ?? "";
  const lines = [Object.keys(rows[0]), ...rows.map((row) => Object.values(row).map(cell))];
  return new Blob(["\ufeff", ...lines.map((line) => `${line.join(",")}\r\n`)], { type: "text/csv" });
}
