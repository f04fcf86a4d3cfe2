#let data = json("content.json")
#let say = data.say
#let label = say.table
#let ink = rgb("#1c2430")
#let grey = rgb("#525a66")
#let rule = 0.4pt + rgb("#c4c8ce")

#set document(title: say.page.title + ": " + data.region)
#set text(font: data.fonts, size: 9pt, fill: ink, lang: data.language)
#set par(spacing: 0.9em)
#set page(
  paper: "a4",
  margin: (x: 15mm, top: 16mm, bottom: 17mm),
  header: if data.synthetic {
    block(fill: ink, width: 100%, inset: 4pt)[
      #align(center, text(fill: white, weight: "bold", size: 8pt, say.page.synthetic))
    ]
  },
  footer: context text(size: 7.5pt, fill: grey)[
    #say.page.label #h(1fr) #counter(page).display("1 / 1", both: true)
  ],
)
#set table(inset: (x: 4pt, y: 3.6pt), stroke: (_, _) => (bottom: rule), align: horizon)
#show heading.where(level: 1): set text(size: 14pt)
#show heading.where(level: 2): set text(size: 11pt)
#show heading: set block(above: 1.3em, below: 0.7em)

#let small(body) = par(text(size: 7.5pt, fill: grey, body))
#let section(title, body) = block(breakable: false, above: 1.7em, heading(level: 2, title) + body)
#let chip(cell, weight: "bold") = table.cell(
  fill: rgb(cell.colour),
  text(fill: rgb(cell.ink), weight: weight, cell.text),
)
#let banner(disease, size) = block(
  fill: rgb(disease.fill.colour),
  width: 100%,
  inset: size * 0.75,
  radius: 3pt,
  text(size: size, weight: "bold", fill: rgb(disease.fill.ink), disease.headline),
)

// Columns are (heading, key of the row). The one named `wide` takes the spare width.
#let districts(rows, columns, wide: none) = {
  let used = columns.filter(((_, key)) => rows.any(row => row.at(key) != ""))
  let keys = used.map(column => column.last())
  table(
    columns: if wide in keys { keys.map(key => if key == wide { 1fr } else { auto }) } else {
      keys.map(key => (name: 1.4fr, hectares: 0.7fr, advice: 1.3fr, chance: 1.25fr, window: 1.25fr, range: 1.25fr, since: 1.25fr).at(key, default: 1fr))
    },
    align: (x, _) => horizon + if keys.at(x) == "hectares" { right } else { left },
    table.header(..used.map(column => strong(column.first()))),
    ..rows.map(row => keys.map(key => if key == "advice" { chip(row.advice) } else { row.at(key) })).flatten(),
  )
}

#let front(disease, first) = block(height: 100%, breakable: false, {
  let reading = label.at(disease.output)
  block(below: 0.9em, text(size: 19pt, weight: "bold", data.region))
  block(text(size: 12pt, disease.name) + linebreak() + text(fill: grey, data.dateline))
  banner(disease, 15pt)
  set text(size: 10pt)
  par(emph(disease.changes))
  for note in disease.notes { par(note) }
  if first {
    for other in data.diseases.slice(1) { par(strong(other.name + ": ") + other.headline) }
    if data.comment != none {
      let words = data.comment.text.clusters()
      block(stroke: (left: 2pt + ink), inset: (left: 7pt, y: 3pt), {
        if words.len() <= 400 and data.comment.text.split("\n").len() <= 4 {
          data.comment.text + linebreak() + text(fill: grey, "— " + data.comment.signed)
        } else { say.page.long_comment }
      })
    }
  }
  block(height: 1fr, width: 100%, align(center + horizon, image(
    "advice-" + disease.key + ".png", height: 100%, width: 100%, fit: "contain", alt: say.page.advice_map,
  )))
  let most = 8
  if disease.districts.len() > most { heading(level: 2, say.page.top) }
  set text(size: 9pt)
  districts(
    disease.districts.slice(0, calc.min(most, disease.districts.len())),
    ((label.district, "name"), (label.advice, "advice"), (label.since, "since"), (label.window, "window"), (reading, "chance")),
  )
})

#for (number, disease) in data.diseases.enumerate() {
  front(disease, number == 0)
  pagebreak(weak: true)
  if number == 0 and data.comment != none {
    if data.comment.text.clusters().len() > 400 or data.comment.text.split("\n").len() > 4 {
      par(data.comment.text + linebreak() + text(fill: grey, "— " + data.comment.signed))
    }
  }
  if disease.by_variety.len() > 0 {
    section(say.page.by_variety, {
      set text(size: 8pt)
      let width = disease.by_variety.first().len()
      table(
        columns: (1.9fr,) + (1fr,) * (width - 1),
        align: (x, _) => horizon + if x == 0 { left } else { center },
        stroke: 1.5pt + white,
        ..disease.by_variety.first().map(chip),
        ..disease.by_variety.slice(1).flatten().map(chip.with(weight: "regular")),
      )
      small(say.note.by_variety)
    })
  }
  for line in disease.past { par(line) }
  if number == 0 {
    section(say.dry.title, if data.spray_days.len() == 0 { say.dry.unknown } else {
      set text(size: 8pt)
      table(
        columns: (1fr,) * data.spray_days.len(), align: center + horizon, stroke: rule,
        ..data.spray_days.map(chip.with(weight: "regular")),
      )
      small(say.dry.caption)
    })
  }
  section(say.page.risk_map, image("risk-" + disease.key + ".png", width: 88%, alt: say.page.risk_map))
  if disease.canopy.len() > 0 { section(say.page.canopy, disease.canopy.join(" ")) }
  section(say.page.model, {
    if disease.output == "probability" { par(say.note.uncertainty) }
    for line in disease.trust { par(line) }
  })
  if disease.factors.len() > 0 {
    section(say.page.factors, {
      set text(size: 8pt)
      table(
        columns: (1fr, auto, auto), align: (left, right, right),
        ..(label.factor, label.value, label.typical).map(strong),
        ..disease.factors.flatten(),
      )
    })
  }
  if number == 0 {
    section(say.page.weather, small(say.weather.caption) + image("weather.png", alt: say.page.weather))
    heading(level: 2, say.page.gaps)
    list(..data.gaps)
    section(say.page.credits, small(data.credits.join(" ")))
  }
  // A long table gets pages of its own, turned so that each district takes one line.
  let all = {
    let (bare, rows) = (true, false).map(wanted => disease.districts.filter(row => row.bare == wanted).sorted(key: row => row.order))
    heading(level: 2, say.page.districts)
    block(sticky: true, small(say.note.at("table_" + disease.output)))
    set text(size: 7.5pt)
    set table(inset: (x: 3pt, y: 3pt))
    let columns = ((label.district, "name"), (label.advice, "advice"), (label.since, "since"), (label.window, "window"), (label.at(disease.output), "chance"), (label.drivers, "drivers"))
    if disease.output == "probability" { columns += ((label.range, "range"), (label.usual, "risk")) }
    if rows.len() > 0 { districts(rows, columns + ((label.hectares, "hectares"),), wide: "drivers") }
    if bare.len() > 0 { par(strong(bare.first().advice.text + ": ") + bare.map(row => row.name).join(", ")) }
  }
  if disease.output == "probability" { page(flipped: true, all) } else { all }
  pagebreak(weak: true)
}
