// My field's first question: the district, by its name, on the map, or from the device's position.
"use strict";

const MOST_MATCHES = 6, ROUGH_M = 2000;

let districtChanges = 0; // counted, so that a position that comes late replaces none

const districtNames = () => shown.rows.map((row) => row.district);

function chooseDistrict(name, note = "") {
  districtChanges++;
  complain("district", "found", "");
  $("district").value = name;
  $("found").textContent = note;
  $("matches").replaceChildren();
  showPicker(false);
}

function chosen(name, note) {
  chooseDistrict(name, note);
  withdrawAnswer();
  ($("crop").hidden ? $("submit") : $("variety")).focus();
}

function offer(names) {
  const choice = (name) => html("li", {}, button(name, () => chosen(name)));
  $("matches").replaceChildren(...names.slice(0, MOST_MATCHES).map(choice));
}

function showMatches() {
  districtChanges++;
  const text = $("district").value, found = matching(districtNames(), text);
  const offered = found.length ? found : resembling(districtNames(), text);
  offer(offered);
  const key = found.length ? "web.field.matches" : offered.length ? "web.field.alike" : "web.field.no_match";
  $("found").textContent = text.trim() && say(key, { count: found.length });
}

async function showPicker(open) {
  $("picker").hidden = !open;
  $("pick").setAttribute("aria-expanded", open);
  if (!open) return;
  try {
    showMap(await shapesOf(shown, "outlines"), $("district").value, (title) => ({ title }));
    $("picker").scrollIntoView({ block: "nearest" });
  } catch {
    showPicker(false);
    $("found").textContent = say("web.field.no_map");
  }
}

/** Among hundreds of districts a finger covers several, so the neighbours are offered too. */
async function picked(name) {
  const { districts } = await shapesOf(shown, "outlines");
  if (districts.length <= MOST_NAMED) return chosen(name);
  const [x, y] = districts.find((each) => each.name === name).centre;
  const distance = ({ centre }) => Math.hypot(centre[0] - x, centre[1] - y);
  chooseDistrict(name, say("web.field.nearby"));
  withdrawAnswer();
  offer([...districts].sort((a, b) => distance(a) - distance(b)).map((each) => each.name));
  $("matches").querySelector("button").focus();
}

async function locate() {
  const before = ++districtChanges;
  $("found").textContent = say("web.field.locating");
  const found = await Promise.all([position(), shapesOf(shown, "borders")]).catch(() => undefined);
  if (districtChanges !== before) return;
  const [where, borders] = found ?? [], name = borders?.find(({ rings }) => holds(rings, where))?.name;
  if (!name) {
    $("found").textContent = say(found ? "web.field.elsewhere" : "web.field.unlocated");
    return;
  }
  const note = say(where.accuracy > ROUGH_M ? "web.field.roughly" : "web.field.located", { name });
  if (document.activeElement === $("locate")) return chosen(name, note);
  chooseDistrict(name, note); // the grower has gone on to the next question, and stays there
  withdrawAnswer();
}

$("district").oninput = showMatches;
$("locate").onclick = locate;
$("pick").onclick = () => showPicker($("picker").hidden);
$("map").onclick = ({ target }) => target.dataset.district && picked(target.dataset.district);
