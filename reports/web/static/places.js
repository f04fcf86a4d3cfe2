// Finding a district by its name or by a position, on the device alone.
"use strict";

const folded = (text) =>
  text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[\s'’-]+/g, " ").trim();

/** The names that hold some text, whatever its case and accents. Those that start with it lead. */
function matching(names, text) {
  const wanted = folded(text), rank = (name) => Number(!folded(name).startsWith(wanted));
  const found = wanted ? names.filter((name) => folded(name).includes(wanted)) : [];
  return found.sort((a, b) => rank(a) - rank(b) || byName(a, b));
}

/** The one district that some text can mean, if there is just one. */
function named(names, text) {
  if (names.includes(text)) return text;
  const found = matching(names, text), whole = found.filter((name) => folded(name) === folded(text));
  return [whole, found].find((each) => each.length === 1)?.[0];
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
