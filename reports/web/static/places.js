// Finding a district by its name or by a position, on the device alone.
"use strict";

const LEAST_LIKENESS = 0.5;

/** Letters and digits alone, since "Sant' Ana" is also written "Santana". */
const folded = (text) => text.normalize("NFKD").toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/** The text, then what is left as each ending is cut off, such as ", Brasil", " - RS" or " RS". */
function withoutEndings(text) {
  const cuts = [...text.matchAll(/[,/(–—，（-]|\s\p{L}{2}\s*$/gu)].map(({ index }) => text.slice(0, index));
  return [text, ...cuts.reverse()].map(folded).filter(Boolean);
}

/** The names that hold some text, whatever its case, accents and punctuation. Those that start with
 * it lead. Failing any, those that it spells out before an ending. */
function matching(names, text) {
  const [wanted, ...shortened] = withoutEndings(text), rank = (name) => Number(!folded(name).startsWith(wanted));
  const holding = wanted ? names.filter((name) => folded(name).includes(wanted)) : [];
  const spelt = shortened.map((short) => names.filter((name) => folded(name) === short));
  const found = [holding, ...spelt].find((each) => each.length) ?? [];
  return found.sort((a, b) => rank(a) - rank(b) || byName(a, b));
}

/** The one district that some text can mean, if there is just one. */
function named(names, text) {
  if (names.includes(text)) return text;
  const found = matching(names, text), whole = found.filter((name) => folded(name) === folded(text));
  return [whole, found].find((each) => each.length === 1)?.[0];
}

/** The names that a misspelt text is most like, by their shared pairs of letters (Dice's
 * coefficient). They are offered, and never chosen for the reader. */
function resembling(names, text) {
  const pairs = (word) => new Set([...word].slice(1).map((letter, place) => [...word][place] + letter));
  const wanted = pairs(folded(text));
  const likeness = (own) => (2 * [...own].filter((pair) => wanted.has(pair)).length) / (own.size + wanted.size);
  return names.map((name) => ({ name, like: likeness(pairs(folded(name))) }))
    .filter(({ like }) => like >= LEAST_LIKENESS).sort((a, b) => b.like - a.like).map(({ name }) => name);
}

/** A line due east from a point inside a shape crosses its rings an odd number of times. */
function holds(rings, { latitude, longitude }) {
  const PER_DEGREE = 10_000, TURN = 360 * PER_DEGREE;
  const shortest = (east) => east - TURN * Math.round(east / TURN); // across 180°, if need be
  let inside = false;
  for (const steps of rings) {
    // The point is the origin. A ring is its first corner, then the steps to the others.
    let x = shortest(steps[0] - longitude * PER_DEGREE), y = steps[1] - latitude * PER_DEGREE;
    for (let next = 2; next < steps.length; next += 2) {
      const east = shortest(steps[next]), north = steps[next + 1];
      if (y > 0 !== y + north > 0 && x - (y / north) * east > 0) inside = !inside;
      x += east;
      y += north;
    }
  }
  return inside;
}

const position = () => new Promise((resolve, reject) => navigator.geolocation.getCurrentPosition(
  ({ coords }) => resolve(coords), reject, { enableHighAccuracy: true, timeout: 20_000 }));
