#let data = json("content.json")
#let ink = rgb("#1c2430")
#let grey = rgb("#525a66")
#set document(title: data.title)
#set text(font: data.fonts, size: 9pt, fill: ink)
#set page(
  paper: "a4",
  margin: 17mm,
  numbering: "1 / 1",
  header: if data.banner != "" {
    block(fill: ink, width: 100%, inset: 4pt)[
      #align(center, text(fill: white, weight: "bold", size: 8pt, data.banner))
    ]
  },
)
#show heading: set text(size: 11pt)
#show heading: set block(above: 1.5em, below: 0.8em)

#let sheet(rows, bold) = {
  set text(size: 7.5pt)
  show table.cell: cell => if cell.y == 0 or cell.y in bold { strong(cell) } else { cell }
  block(breakable: rows.len() > 12, table(
    columns: rows.first().len(),
    inset: (x: 4pt, y: 3.5pt),
    stroke: (_, _) => (bottom: 0.4pt + rgb("#c4c8ce")),
    table.header(..rows.first()),
    ..rows.slice(1).flatten(),
  ))
}

#text(size: 14pt, weight: "bold", data.title)

#for item in data.blocks {
  if "heading" in item { heading(item.heading) }
  if "text" in item {
    par(if item.small { text(size: 7.5pt, fill: grey, item.text) } else { item.text })
  }
  if "bullets" in item { list(..item.bullets) }
  if "figure" in item { image(item.figure) }
  if "table" in item { sheet(item.table, item.bold) }
  if "verdict" in item {
    let words = text(size: 12pt, weight: "bold", fill: rgb(item.fill.ink), item.verdict)
    block(fill: rgb(item.fill.colour), width: 100%, inset: 10pt, radius: 3pt, words)
  }
}
