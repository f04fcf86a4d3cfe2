// The fields that the device remembers: their list, and saving, correcting and removing one.
"use strict";

const FIELDS = `phytocast fields ${new URL(".", location).pathname}`; // a host may have several sites
const FIELD = ["disease", "district", "variety", "flowering"];

let opened; // the saved field that the form shows, or showed before its date was changed
let changes = []; // those that can be undone, the newest last

const sameName = (one, other) => one.disease === other.disease
  && one.name.localeCompare(other.name, language, { sensitivity: "accent" }) === 0;
const sameButDate = (one, other) => one.disease === other.disease && one.district === other.district
  && (diseaseNamed(one.disease)?.scouting || one.variety === other.variety);
const isSame = (one, other) => sameButDate(one, other)
  && (diseaseNamed(one.disease)?.scouting || one.flowering === other.flowering);

/** An earlier release did not store whether a date was seen, so its fields are asked about once. */
function savedFields() {
  const fields = recall(FIELDS);
  const isField = (field) => ["name", ...FIELD].every((key) => typeof field?.[key] === "string");
  return Array.isArray(fields) ? fields.filter(isField).map((field) => ({ expected: "yes", ...field })) : [];
}

/** Put one field in the place of another; either may be undefined. False if the browser refuses. */
function store(before, after) {
  const others = savedFields().filter((each) => each.name !== before?.name || each.disease !== before.disease);
  return remember(FIELDS, [...others, after].filter(Boolean).sort((a, b) => byName(a.name, b.name)));
}

// The list

/** By the newest forecast, whatever date the page shows. */
async function withAnswer(field) {
  const disease = diseaseNamed(field.disease);
  const forecast = disease && await forecastOf(disease.newest, disease);
  const known = forecast && isWhole(forecast, field);
  return { field, forecast, answer: known ? answerAsRead(forecast, field) : { kind: "absent" } };
}

function showSaved(saved) {
  $("saved").hidden = !saved.length;
  $("fields").replaceChildren(...saved.map(listed));
  const commented = saved.filter(({ forecast }) => forecast?.comment).map(({ forecast }) => [forecast.date, forecast]);
  $("comments").replaceChildren(...[...new Map(commented).values()].flatMap(({ date, comment, language: lang }) => [
    html("p", { class: "small" }, say("web.field.comment", { date: day(date) })),
    html("blockquote", { class: "comment", lang }, say("web.comment", comment)),
  ]));
}

function listed({ field, forecast, answer }) {
  const { name, ...question } = field, view = { ...question, date: "" };
  const link = html("a", { href: addressWith(view) }, name);
  link.onclick = (event) => {
    event.preventDefault();
    opened = field;
    answerQuestion(view);
  };
  const details = [
    field.district,
    now.diseases.length > 1 && forecast?.disease.names[language],
    ...(forecast ? describe(forecast, field) : []),
    forecast?.disease.scouting && forecast.variety && varietyName(forecast.variety),
    answer.advice === "spray" && say("table.spray_by", { date: day(lastDay(answer)) }),
    answer.decide_on && say("table.decide_on", { dates: day(answer.decide_on) }),
    forecast && say("web.field.as_of", { date: day(forecast.date) }),
  ];
  const warning = lastDayWarning(lastDay(answer));
  return html("li", {},
    link,
    html("b", {}, answerLabel(answer)),
    ...(warning ? [html("p", { class: "warning" }, warning)] : []),
    html("p", { class: "small" }, details.filter(Boolean).join(" · ")),
    button(say("web.remove"), () => remove(field), { class: "link", "aria-label": say("web.remove_named", { name }) }));
}

// Saving

/** Find out which saved field the question is about. Two may be alike in all but their names. */
function follow(field) {
  const fields = savedFields(), before = opened && fields.find((each) => sameName(each, opened));
  opened = before && sameButDate(before, field) ? before : fields.find((each) => isSame(each, field));
}

function showKeeping(field) {
  const differs = Boolean(opened) && !isSame(opened, field);
  $("differs").hidden = !differs;
  if (differs) {
    $("differs-text").textContent = say("web.field.differs", opened);
    $("update").textContent = say("web.field.update", opened);
  }
  showSaveButton();
}

const namesOpened = () => Boolean(opened) && sameName(opened, { ...opened, name: $("name").value.trim() });

function showSaveButton() {
  $("save").textContent = namesOpened() ? say("web.field.update", opened) : say("web.field.save");
  $("kept").textContent = "";
  $("choices").replaceChildren();
}

/** The first of "North", "North (2)" and so on that no field has. */
function freeName(wanted) {
  const taken = (name) => savedFields().some((each) => sameName(each, { ...wanted, name }));
  let { name } = wanted;
  for (let count = 2; taken(name); count++) name = `${wanted.name} (${count})`;
  return name;
}

/** Another field's name is taken only after asking. One left empty is made up, and replaces none. */
function save(event) {
  event.preventDefault();
  const typed = $("name").value.trim(), field = askedField(shown);
  if (namesOpened() || (!typed && opened && isSame(opened, field))) return updateOpened();
  const wanted = { ...field, name: typed || field.district };
  const addIt = () => keep(undefined, { ...field, name: freeName(wanted) }, "kept");
  const other = typed && savedFields().find((each) => sameName(each, wanted));
  if (!other) return addIt();
  $("kept").textContent = say("web.field.name_taken", other);
  $("choices").replaceChildren(
    button(say("web.field.keep_both"), addIt),
    button(say("web.field.replace"), () => keep(other, wanted, "replaced")));
  $("choices").firstChild.focus();
}

const updateOpened = () => keep(opened, { ...askedField(shown), name: opened.name }, "updated");

/** Save a field, in the place of any `before` it. `what` names the sentence that says so. */
async function keep(before, after, what) {
  const kept = store(before, after), text = say(`web.field.${kept ? what : "not_kept"}`, after);
  if (kept) {
    opened = after;
    $("name").value = after.name;
  }
  await render({ moved: false });
  if (kept && before) showChanges([...changes, { before, after, text }]);
  else $("kept").textContent = text;
}

async function remove(field) {
  store(field, undefined);
  await render({ moved: false });
  showChanges([...changes, { before: field, text: say("web.field.removed", field) }]);
  $("undo").focus();
}

// Undoing

function showChanges(undoable) {
  changes = undoable;
  $("changed").hidden = !changes.length;
  $("changed-text").textContent = changes.at(-1)?.text ?? "";
}

/** The name may have been given to another field since, and then both are kept. */
async function undo() {
  const { before, after } = changes.at(-1);
  store(after, undefined);
  store(undefined, { ...before, name: freeName(before) });
  showChanges(changes.slice(0, -1));
  await render({ moved: false });
  if (!changes.length) $("fields").querySelector("a")?.focus();
}

$("keep").onsubmit = save;
$("name").oninput = showSaveButton;
$("update").onclick = () => updateOpened().then(() => $("answer-title").focus());
$("undo").onclick = undo;
