#let data = json("content.json")
#let ink = rgb("#1c2430")
#let grey = rgb("#525a66")
#let small(body) = par(text(size: 7.5pt, fill: grey, body))
#let section(title, body) = block(breakable: false, above: 1.6em, heading(title) + body)
#let sheet(header, rows, words: 1) = {
  set text(size: 8pt)
  table(
    columns: (1fr,) * words + (auto,) * (header.len() - words),
    align: (x, _) => if x < words { left } else { right },
    inset: (x: 5pt, y: 3.4pt),
    stroke: (_, _) => (bottom: 0.4pt + rgb("#c4c8ce")),
    table.header(..header.map(strong)),
    ..rows.flatten(),
  )
}

#set document(title: "Disease grades from drone images: " + data.title)
#set text(font: data.fonts, size: 9pt, fill: ink)
#set par(spacing: 0.9em)
#set page(
  paper: "a4",
  margin: (x: 15mm, top: 17mm, bottom: 18mm),
  header: if data.synthetic != false {
    block(fill: ink, width: 100%, inset: 4pt)[
      #align(center, text(fill: white, weight: "bold", size: 8pt, data.synthetic))
    ]
  },
  footer: context text(size: 7.5pt, fill: grey)[
    phytocast plots #h(1fr) #counter(page).display("1 / 1", both: true)
  ],
)
#show heading: set text(size: 11pt)
#show heading: set block(above: 1.4em, below: 0.7em)

#block(below: 0.9em, text(size: 18pt, weight: "bold")[Disease grades from drone images])
#block(text(size: 11pt, data.title) + linebreak() + text(fill: grey, data.dateline))
#block(
  fill: rgb(data.fill.colour),
  width: 100%,
  inset: 11pt,
  radius: 3pt,
  text(size: 13.5pt, weight: "bold", fill: rgb(data.fill.ink), data.headline),
)
#for line in data.method { par(line) }

#if data.mapped {
  section[Where the disease is][
    #image("class-map.png", alt: "Maps of the plots' surveyed and predicted classes")
    #small[A graded plot is predicted by a model that never saw it. North is up.]
  ]
}

#section[Right and wrong grades][
  #sheet(("Graded on the ground ↓   Predicted →", ..data.classes), data.confusion)
]

#if data.harvest != none {
  let harvest = data.harvest
  let worst = data.classes.last()
  section[Yield that acting at each flight could keep][
    #par(harvest.loss)
    #sheet(
      ("Flight", "Class " + worst + " found", "False alarms", "Kept, " + harvest.unit, "95% interval", "% of yield"),
      harvest.kept,
    )
    #small[
      Averaged over the whole area: the share of class #worst that was found, times its share of the area,
      times its yield loss. This is a ceiling. It assumes that treatment prevents all of that loss,
      however late, and that disease alone caused it, not variety or soil. The interval treats plots
      as independent, so it is too narrow where disease comes in patches.
    ]
  ]
  section[Yield by class, #harvest.unit][
    #grid(
      columns: (2fr, 3fr),
      column-gutter: 8mm,
      sheet(("Class", "Plots", "Mean", "SD"), harvest.by_class),
      sheet(("Tukey's test", "Difference", "95% interval", "p"), harvest.pairs),
    )
    #small[One-way ANOVA: #harvest.anova.]
    #if data.mapped { image("yield-map.png", alt: "Maps of the plots' yields") }
  ]
}

#heading(if data.flights > 1 [How early detection works] else [The models compared])
#if data.flights > 1 { image("scores.png", alt: "Accuracy and F1 of each model by flight") }
#sheet(
  ("Images", "Model", "Plots", "Overall", "F1", ..data.classes),
  data.scores.map(row => if row.saved { row.cells.map(strong) } else { row.cells }),
  words: 2,
)
#small[
  Under each class is the share of its plots graded correctly. Bold rows score the saved models.
  #if data.searched [
    "Best by search" chooses among the models above it without seeing the held-out plots, so it can
    score below one of them.
  ]
]

#section[Mean reflectance by class][
  #image("bands.png", alt: "Mean reflectance of each class in each band")
]

#section[The most telling features][
  #sheet(("Feature", "Images", "Importance", "r with first component"), data.features, words: 2)
  #small[
    Importance is a random forest's mean decrease in impurity; features that are alike share it.
    Textures hold #data.textures in all. In their names, d is the distance in pixels and a the angle.
  ]
]

#section[Saved models][#text(size: 8pt, list(..data.models))]
#if data.notes.len() > 0 {
  heading[Gaps and assumptions]
  list(..data.notes)
}
