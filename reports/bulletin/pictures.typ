// Sets a picture's words over its shapes. pictures.py describes the data.
#let data = json("content.json")

#let _svg(source, ..options) = image(bytes(source), format: "svg", ..options)
#let _words(label, ..style) = {
  set par(leading: 0.35em)
  set align(center)
  text(size: label.size * 1pt, ..style, label.text)
}

// Left, top, right and bottom. Nothing starts left of the picture.
#let _bounds(label) = {
  let size = measure(_words(label))
  let (width, height) = (size.width.pt(), size.height.pt())
  let x = calc.max(label.x - width * (left: 0, center: 0.5, right: 1).at(label.across), 0)
  let y = label.y - height * (top: 0, horizon: 0.5, bottom: 1).at(label.down)
  (x, y, x + width, y + height)
}
#let _put(bounds, body) = place(top + left, dx: bounds.at(0) * 1pt, dy: bounds.at(1) * 1pt, body)
#let _overlap(one, other, gap: 1.5) = (
  one.at(0) < other.at(2) + gap and other.at(0) < one.at(2) + gap
    and one.at(1) < other.at(3) + gap and other.at(1) < one.at(3) + gap
)

#let _drawing(shown, alt) = context box(width: shown.width * 1pt, height: shown.height * 1pt, {
  _svg(shown.svg, width: 100%, alt: alt)
  for label in shown.labels { _put(_bounds(label), _words(label)) }
  let taken = shown.keep_clear
  for name in shown.names {
    let bounds = _bounds(name)
    if not taken.any(other => _overlap(bounds, other)) {
      taken.push(bounds)
      _put(bounds, pdf.artifact(_words(name, stroke: (paint: white, thickness: 2.2pt, join: "round"))))
      _put(bounds, _words(name))
    }
  }
})

#let _with-legend(shown, alt) = {
  let entries = shown.legend.map(((swatch, words)) => (pdf.artifact(_svg(swatch)), words)).flatten()
  if shown.legend_at == "right" {
    let legend = grid(columns: 2, gutter: 5pt, align: horizon + left, ..entries)
    grid(columns: (auto, 120pt), gutter: 6pt, align: horizon, _drawing(shown, alt), text(11pt, legend))
  } else {
    let legend = grid(columns: entries.len(), gutter: 8pt, align: horizon, ..entries)
    stack(_drawing(shown, alt), box(width: shown.width * 1pt, align(center, text(7.5pt, legend))))
  }
}

// As large as fits the width that there is, and some height. A bare map has no words or scale bar.
#let picture(shown, alt, height: 100mm, bare: false) = layout(room => {
  let whole = if bare {
    let size = (width: shown.width * 1pt, height: shown.height * 1pt)
    box(width: size.width, height: size.height - 10pt, clip: true, place(top, _svg(shown.svg, ..size, alt: alt)))
  } else {
    box(width: shown.width * 1pt + if shown.legend_at == "right" { 126pt }, _with-legend(shown, alt))
  }
  let size = measure(whole)
  scale(calc.min(room.width / size.width, height / size.height) * 100%, reflow: true, whole)
})

#if "alone" in data {
  set page(width: auto, height: auto, margin: 4pt)
  set text(font: data.fonts, fill: rgb("#1c2430"), lang: data.language)
  _with-legend(data.alone, none)
}
