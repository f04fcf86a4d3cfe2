// The parts that the bulletin's pages are made of. content.py describes the data.
#import "pictures.typ": picture

#let data = json("content.json")
#let say(key) = data.say.at(key)
#let label(name) = say("table." + name)
#let labelled(name, text) = name + say("marks.colon") + text
#let ink = rgb("#1c2430")
#let grey = rgb("#525a66")
#let rule = 0.4pt + rgb("#c4c8ce")

#let small(body) = par(text(size: 7.5pt, fill: grey, body))
#let section(title, body) = block(breakable: false, above: 1.3em, heading(level: 2, title) + body)
#let chip(cell, weight: "bold") = table.cell(
  fill: rgb(cell.colour),
  text(fill: rgb(cell.ink), weight: weight, cell.text),
)
#let masthead(subject) = {
  block(below: 0.9em, text(size: 19pt, weight: "bold", data.region))
  block(text(size: 12pt, subject) + linebreak() + text(fill: grey, data.dateline))
}
#let banner(disease, size: 12pt) = {
  block(
    fill: rgb(disease.fill.colour), width: 100%, inset: 0.7 * size, radius: 3pt, below: 0.6em,
    text(size: size, weight: "bold", fill: rgb(disease.fill.ink), disease.headline),
  )
  if disease.variety != "" { small(disease.variety) }
}
#let comment = if data.comment != none {
  block(stroke: (left: 2pt + ink), inset: (left: 7pt, y: 3pt), {
    data.comment.text + linebreak() + text(fill: grey, "— " + data.comment.signed)
  })
}

#let map-title(disease, kind) = say(if kind == "risk" and disease.scouting { "page.scouting_map" } else { "page." + kind + "_map" })
#let map(disease, kind, ..options) = picture(data.pictures.at(kind + "-" + disease.key), map-title(disease, kind), ..options)

#let _group(group) = (chip(group.advice), group.lines.join(linebreak()))
#let _groups(..cells) = {
  set text(size: 8pt)
  set par(leading: 0.5em)
  table(stroke: (bottom: rule), inset: (x: 4pt, y: 3.2pt), ..cells)
}

// The districts under each answer.
#let by-advice(disease) = _groups(columns: (27mm, 1fr), ..disease.groups.map(_group).flatten())

// The same for each variety, with the dates of flowering for which each answer holds.
#let by-variety(disease) = _groups(
  columns: (30mm, 30mm, 1fr),
  table.header(..(label("variety"), label("advice"), label("began_and_where")).map(strong)),
  ..disease.by_variety.map(entry => (
    table.hline(stroke: 0.7pt + ink),
    table.cell(rowspan: entry.groups.len(), entry.variety), ..entry.groups.map(_group),
  )).flatten(),
)

#let last-days(disease) = {
  set text(size: 8pt)
  table(
    columns: (1fr, 1fr), inset: (x: 3pt, y: 3.6pt),
    strong(label("flowering")), strong(label("last_day")), ..disease.last_days.flatten(),
  )
}

#let find-your-district(marks) = {
  heading(level: 2, say("page.by_district"))
  let key = marks.marks.values().map(mark => mark.text + " " + mark.label).join(h(1.5em))
  block(sticky: true, small(say("note.by_district")) + par(key))
  set text(size: 7.5pt)
  let days = marks.days.len()
  table(
    columns: (6fr,) + (1fr,) * (days * marks.varieties.len()),
    align: (x, _) => horizon + if x == 0 { left } else { center },
    inset: (x: 1pt, y: 3.5pt),
    stroke: (x, _) => (bottom: 0.8pt + white, left: if calc.rem(x - 1, days) == 0 { 3pt + white }),
    table.header(
      [], ..marks.varieties.map(name => table.cell(colspan: days, strong(name))),
      strong(label("district")), ..(marks.days * marks.varieties.len()).map(strong),
    ),
    ..marks.rows.map(row => (row.names,) + row.advice.map(advice => chip(marks.marks.at(advice)))).flatten(),
  )
}

#let dry-days = if data.spray_days.len() == 0 { par(say("dry.unknown")) } else {
  section(say("dry.title"), {
    set text(size: 8pt)
    set par(leading: 0.45em)
    table(
      columns: (1fr,) * data.spray_days.len(), align: center + horizon, stroke: rule,
      ..data.spray_days.map(chip.with(weight: "regular")),
    )
    small(say("dry.caption"))
  })
}

// Columns are (heading, key of the row, width). One that is empty throughout is left out.
#let _districts(rows, columns) = {
  let used = columns.filter(column => rows.any(row => row.at(column.at(1)) != ""))
  let keys = used.map(column => column.at(1))
  table(
    columns: used.map(column => column.last()),
    align: (x, _) => horizon + if keys.at(x) in ("hectares", "gain", "rank") { right } else { left },
    table.header(..used.map(column => strong(column.first()))),
    ..rows.map(row => keys.map(key => if key == "advice" { chip(row.advice) } else { row.at(key) })).flatten(),
  )
}

#let every-district(disease, title) = {
  let (bare, rows) = (true, false).map(wanted => disease.districts.filter(row => row.bare == wanted).sorted(key: row => row.order))
  heading(level: 2, title)
  let caption = if disease.scouting { say("note.table_index") } else { disease.variety + say("marks.space") + say("note.table_probability") }
  block(sticky: true, small(caption))
  set text(size: 7.5pt)
  set table(inset: (x: 3pt, y: 3pt))
  let columns = (
    (label("district"), "name", 1.3fr), (label("advice"), "advice", 1.4fr), (label("since"), "since", 1.1fr),
    (label("window"), "window", 2.9fr),
    (if disease.scouting { disease.measure } else { label("probability") }, "chance", 1.7fr),
    (label("ahead"), "ahead", 1.7fr), (label("gain"), "gain", 1.15fr), (label("drivers"), "reason", 3fr),
    (label(if disease.scouting { "past" } else { "drivers" }), "drivers", 2.6fr),
  )
  if not disease.scouting {
    columns += ((label("range"), "range", 1.25fr), (label("test_order"), "rank", 0.7fr), (label("usual"), "risk", 1.1fr))
  }
  if rows.len() > 0 { _districts(rows, columns + ((label("hectares"), "hectares", 0.7fr),)) }
  if bare.len() > 0 { par(labelled(strong(bare.first().advice.text), bare.map(row => row.name).join(say("marks.comma")))) }
}

// The diseases in season share one table: a column each.
#let side-by-side(diseases) = {
  heading(level: 2, say("page.districts"))
  block(sticky: true, small(say("note.table_scouting")))
  set text(size: 7.5pt)
  let columns = diseases.map(disease => disease.districts.sorted(key: row => (row.order, row.name)))
  let cell(row) = table.cell(breakable: false, fill: rgb(row.advice.colour), text(fill: rgb(row.advice.ink), {
    strong(row.advice.text)
    if row.reason != "" { say("marks.colon") + row.reason }
    if row.since != "" { linebreak() + label("since") + " " + row.since }
    if row.chance != "" { linebreak() + row.chance }
    if row.rise != "" { linebreak() + labelled(label("ahead"), row.rise) }
  }))
  table(
    columns: (0.9fr,) + (1fr,) * diseases.len(), inset: 3pt, stroke: 0.8pt + white,
    table.header(strong(label("district")), ..diseases.map(disease => strong(disease.name) + linebreak() + if disease.scouting { disease.measure } else { label("probability") })),
    ..range(columns.first().len()).map(number => (
      columns.first().at(number).name, ..columns.map(rows => cell(rows.at(number))),
    )).flatten(),
  )
}
