#let data = json("content.json")
#set document(title: data.title)
#set page(paper: "a4", margin: 17mm, numbering: "1 / 1")
#set text(font: data.fonts, size: 9pt, fill: rgb("#1c2430"))
#show heading: set text(size: 11pt)
#show heading: set block(above: 1.5em, below: 0.8em)
#show table: set text(size: 7.5pt)
#show table.cell.where(y: 0): strong

#text(size: 14pt, weight: "bold", data.title)

#for item in data.blocks {
  if "heading" in item { heading(item.heading) }
  if "text" in item { par(item.text) }
  if "figure" in item { image(item.figure) }
  if "table" in item {
    table(
      columns: item.table.first().len(),
      inset: (x: 4pt, y: 3.5pt),
      stroke: (_, _) => (bottom: 0.4pt + rgb("#c4c8ce")),
      table.header(..item.table.first()),
      ..item.table.slice(1).flatten(),
    )
  }
}
