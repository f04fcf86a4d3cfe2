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
  let inside = false;
  for (const ring of rings) {
    const near = (lon, other) => lon - 360 * Math.round((lon - other) / 360); // across 180°
    const origin = ring[0][0], x = near(longitude, origin);
    for (let end = 1; end < ring.length; end++) {
      const [[x1, y1], [x2, y2]] = [ring[end - 1], ring[end]].map(([lon, lat]) => [near(lon, origin), lat]);
      const crosses = y1 > latitude !== y2 > latitude;
      if (crosses && x < x1 + ((latitude - y1) / (y2 - y1)) * (x2 - x1)) inside = !inside;
    }
  }
  return inside;
}

const position = () => new Promise((resolve, reject) => navigator.geolocation.getCurrentPosition(
  ({ coords }) => resolve(coords), reject, { enableHighAccuracy: true, timeout: 20_000 }));
