// The bulletin's pages: first where and when to act, then every district, and last the methods.
#import "parts.typ": *

#set document(title: labelled(say("page.title"), data.region))
#set text(font: data.fonts, size: 9pt, fill: ink, lang: data.language)
#set par(spacing: 0.9em)
#set page(
  paper: "a4",
  margin: (x: 15mm, top: 16mm, bottom: 17mm),
  header: if data.synthetic {
    block(fill: ink, width: 100%, inset: 4pt)[
      #align(center, text(fill: white, weight: "bold", size: 8pt, say("page.synthetic")))
    ]
  },
  footer: context text(size: 7.5pt, fill: grey)[
    #say("page.label") #h(1fr) #counter(page).display("1 / 1", both: true)
  ],
)
#set table(inset: (x: 4pt, y: 3.6pt), stroke: (_, _) => (bottom: rule), align: horizon)
#show heading.where(level: 2): set text(size: 11pt)
#show heading: set block(above: 1.2em, below: 0.7em)

#let several = data.diseases.len() > 1
#let ranked = data.diseases.sorted(key: disease => disease.order)
#let in-season = ranked.filter(disease => not disease.one_line)
#let scouted = in-season.filter(disease => disease.scouting)
#let named(title, disease) = if several { labelled(say(title), disease.name) } else { say(title) }

#let comment-is-long = data.comment != none and (
  data.comment.text.clusters().len() > 400 or data.comment.text.split("\n").len() > 4
)
#let short-comment = if comment-is-long { par(strong(say("page.long_comment"))) } else { comment }
#let long-comment = if comment-is-long { pagebreak(weak: true) + comment }

// A page with all that a grower needs to decide on one disease, and the details after it.
#let in-full(disease) = {
  masthead(disease.name)
  banner(disease)
  for line in (disease.harvest, disease.figures, disease.finds) {
    if line != "" { par(strong(line)) }
  }
  if disease.changes != say("change.first") { par(emph(disease.changes)) }
  if not several { short-comment }
  let (first, ..other-maps) = disease.maps
  let caption(kind) = if kind == "risk" and disease.usual_flowering != "" { small(disease.usual_flowering) }
  section(map-title(disease, first), caption(first) + if disease.in_flower {
    grid(columns: (1fr, 48mm), gutter: 5mm, map(disease, first, height: 68mm), last-days(disease))
  } else { map(disease, first, height: 95mm) })
  // The fullest answer that fits: dates in words, else a mark for each date, else only the districts.
  let marks = disease.by_district
  let marks-first = disease.in_flower and disease.by_variety.len() == 0 and disease.districts.len() <= 16
  if marks-first { find-your-district(marks) } else {
    heading(level: 2, say("page.groups"))
    if disease.by_variety.len() > 0 { by-variety(disease) } else {
      by-advice(disease)
      if disease.in_flower { par(say("group.dates_differ")) }
    }
  }
  if disease.can_spray { dry-days }
  if disease.notes.len() > 0 { section(say("page.notes"), text(size: 8.5pt, list(spacing: 0.7em, ..disease.notes))) }
  if not several { long-comment }
  // Marks that are all alike would only repeat the table above.
  if marks != none and not marks-first and (marks.marks.len() > 1 or disease.by_variety.len() != 1) {
    block(above: 1.5em, breakable: marks.rows.len() > 30, find-your-district(marks))
  }
  if "risk" in other-maps { section(map-title(disease, "risk"), caption("risk") + map(disease, "risk", height: 90mm)) }
}

// Among several diseases, one that calls only for scouting takes a part of a page.
#let in-brief(disease) = block(breakable: false, above: 1.8em, {
  heading(level: 2, disease.name)
  banner(disease, size: 10pt)
  let words = {
    if disease.figures != "" { par(strong(disease.figures)) }
    if disease.finds != "" { par(disease.finds) }
    if disease.changes != say("change.first") { par(emph(disease.changes)) }
    list(spacing: 0.7em, ..disease.notes.filter(note => note != say("note.unchecked")))
  }
  if "risk" in disease.maps {
    grid(columns: (1fr, 1.2fr), gutter: 4mm, words, small(map-title(disease, "risk")) + map(disease, "risk", height: 70mm))
  } else { words }
})

// Page one for several diseases. Each has a map of its advice, in the colours of its groups.
#let overview() = {
  masthead(say("page.title"))
  short-comment
  let height = calc.min(75mm, 170mm / calc.max(in-season.len(), 1))
  for disease in in-season {
    block(breakable: false, above: 0.9em, stroke: (top: 0.7pt + ink), inset: (top: 5pt), grid(
      columns: (calc.max(1.05 * height, 36mm), 1fr), gutter: 4mm,
      map(disease, "advice", height: height, bare: in-season.len() > 1),
      {
        set par(spacing: 0.7em)
        block(below: 0.7em, text(size: 11pt, weight: "bold", disease.name))
        par(disease.headline)
        for line in (disease.variety, disease.finds) { if line != "" { small(line) } }
        by-advice(disease)
      },
    ))
  }
  if scouted.len() > 0 { par(say("note.unchecked")) }
  if in-season.any(disease => disease.can_spray) { dry-days }
  for (title, unsupported) in (("page.unsupported", true), ("page.out_of_season", false)) {
    let brief = ranked.filter(disease => disease.one_line and disease.unsupported == unsupported)
    if brief.len() > 0 { section(say(title), for disease in brief { par(labelled(strong(disease.name), disease.headline)) }) }
  }
  long-comment
}

// A table of chances is turned, so that each district takes few lines.
#let district-pages(disease) = {
  let all = every-district(disease, named("page.districts", disease))
  if disease.scouting { block(above: 1.5em, all) } else { page(flipped: true, all) }
}

#if several {
  overview()
  pagebreak(weak: true)
  for disease in in-season.filter(disease => not disease.scouting) { in-full(disease) + pagebreak(weak: true) }
  for disease in scouted { in-brief(disease) }
  if scouted.len() > 0 { block(above: 1.8em, breakable: scouted.first().districts.len() > 10, side-by-side(in-season)) }
  for disease in in-season.filter(disease => not disease.scouting) { district-pages(disease) }
} else if in-season.len() > 0 {
  in-full(ranked.first())
  district-pages(ranked.first())
} else {
  masthead(ranked.first().name)
  banner(ranked.first())
  comment
}

#set text(size: 8.5pt)
#section(say("page.weather"), small(say("weather.caption")) + picture(data.pictures.weather, say("page.weather"), height: 68mm))
#if several and scouted.len() > 0 {
  section(say("page.model"), {
    for disease in scouted { par(strong(disease.name) + linebreak() + disease.trust.join(say("marks.space"))) }
  })
}
#for disease in in-season.filter(disease => not (several and disease.scouting)) {
  section(named("page.model", disease), {
    if not disease.scouting { par(say("note.uncertainty")) }
    for line in disease.trust + disease.past + disease.economics { par(line) }
  })
  if disease.factors.len() > 0 {
    section(named("page.factors", disease), {
      set text(size: 8pt)
      table(
        columns: (1fr, auto, auto), align: (left, right, right), inset: (x: 4pt, y: 3pt),
        ..("factor", "value", "typical").map(label).map(strong),
        ..disease.factors.flatten(),
      )
    })
  }
  if disease.canopy.len() > 0 { section(named("page.canopy", disease), disease.canopy.join(say("marks.space"))) }
}
#heading(level: 2, say("page.gaps"))
#list(..data.gaps)
#small(labelled(strong(say("page.credits")), data.credits.join(" ")))
