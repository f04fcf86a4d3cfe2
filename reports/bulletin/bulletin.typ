#let data = json("bulletin.json")
#let say = data.say
#let ink = rgb("#1c2430")
#let grey = rgb("#5b6470")
#let rule = 0.4pt + rgb("#c4c8ce")

#set document(title: say.page.title + ": " + data.region)
#set text(font: "DejaVu Sans", size: 9pt, fill: ink)
#set par(spacing: 0.9em)
#set page(
  paper: "a4",
  margin: (x: 15mm, top: 17mm, bottom: 18mm),
  header: if data.synthetic {
    block(fill: ink, width: 100%, inset: 4pt)[
      #align(center, text(fill: white, weight: "bold", size: 8pt, say.page.synthetic))
    ]
  },
  footer: context text(size: 7.5pt, fill: grey)[
    #say.page.label #h(1fr) #counter(page).display("1 / 1", both: true)
  ],
)
#show heading: set text(size: 11pt)
#show heading: set block(above: 1.4em, below: 0.7em)
#let small(body) = text(size: 7.5pt, fill: grey, body)

#let district-table(rows) = {
  set text(size: 7.3pt)
  let label = say.table
  let side = (left: rule)
  table(
    columns: (auto, 1fr, auto, auto, auto, auto, auto, auto, auto),
    align: (x, _) => horizon + if x in (0, 8) { right } else { left },
    inset: (x: 3pt, y: 3.4pt),
    stroke: (x, y) => (bottom: if y > 0 { rule }) + if x == 6 { side } else { (:) },
    table.header(
      ..("", label.district, label.advice, label.window, label.chance, label.flowering).map(strong),
      table.cell(colspan: 3, strong(label.usual)),
      ..("",) * 5,
      ..(label.range, label.usual_flowering, label.usual_risk, label.hectares).map(small),
    ),
    ..rows
      .enumerate(start: 1)
      .map(((number, row)) => (
        text(fill: grey, str(number)),
        row.name,
        table.cell(
          fill: rgb(row.advice.colour),
          text(fill: rgb(row.advice.ink), weight: "bold", row.advice.text),
        ),
        row.window, row.chance, row.range, row.flowering, row.risk, row.hectares,
      ))
      .flatten(),
  )
}

#for disease in data.diseases {
  pagebreak(weak: true)
  block(below: 0.9em, text(size: 18pt, weight: "bold", data.region))
  block(text(size: 11pt, disease.name) + linebreak() + text(fill: grey, data.dateline))
  block(
    fill: rgb(disease.fill.colour),
    width: 100%,
    inset: 11pt,
    radius: 3pt,
    text(size: 13.5pt, weight: "bold", fill: rgb(disease.fill.ink), disease.headline),
  )
  if data.comment != none {
    block(stroke: (left: 2pt + ink), inset: (left: 7pt, y: 3pt), {
      data.comment.text
      linebreak()
      text(fill: grey, "— " + data.comment.signed)
    })
  }
  for note in disease.notes { par(note) }
  grid(
    columns: (1fr, 1fr),
    column-gutter: 4mm,
    row-gutter: 2mm,
    inset: (top: 2pt),
    heading(say.page.advice_map), heading(say.page.risk_map),
    image("advice-" + disease.key + ".png", alt: say.page.advice_map),
    image("risk-" + disease.key + ".png", alt: say.page.risk_map),
  )
  block(above: 0em, district-table(disease.districts))
  par(small(say.note.table))

  block(breakable: false, above: 1.6em, {
    heading(say.page.model)
    for line in disease.trust { par(line) }
  })
  block(breakable: false, above: 1.6em, {
    heading(say.page.drivers)
    set text(size: 8pt)
    table(
      columns: (1fr, auto, auto),
      align: (left, right, right),
      inset: (x: 4pt, y: 3.4pt),
      stroke: (_, _) => (bottom: rule),
      ..(say.table.factor, say.table.weight, say.table.value).map(strong),
      ..disease.drivers.flatten(),
    )
  })
}

#block(breakable: false, above: 1.6em, {
  heading(say.page.weather)
  par(small(say.weather.caption))
  image("weather.png", alt: say.page.weather)
})
#heading(say.page.gaps)
#list(..data.gaps)
