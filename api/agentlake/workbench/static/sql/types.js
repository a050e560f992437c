// What DuckDB's types mean for the text in which their values come.

const NUMBER = /^-?\d+(\.\d+)?(e[+-]\d+)?$/;
// As DuckDB compares them.
const MICROSECONDS = { year: 360n * 86_400_000_000n, month: 30n * 86_400_000_000n, day: 86_400_000_000n };

/** SQLite types values and not columns, so in its dialect the values decide. */
export function isNumeric({ types, rows }, n) {
  if (types[n].startsWith("UNION(")) return rows.every((row) => row[n] === null || NUMBER.test(row[n]));
  return /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|DOUBLE|FLOAT|DECIMAL\([\d, ]+\))$/.test(types[n]);
}

export const isTemporal = (type) => /^(DATE|TIMESTAMP[A-Z_ ]*)$/.test(type);

/** Compares two values of a column that are not NULL. There is none for a type whose text does not tell its order. */
export function comparatorOf(page, n) {
  const type = page.types[n];
  const keyOf =
    (type.startsWith("DECIMAL(") && ((text) => [BigInt(text.replace(".", ""))])) ||
    (isNumeric(page, n) && numberKey) ||
    (type.startsWith("UNION(") && ((text) => (NUMBER.test(text) ? numberKey(text) : [2, text]))) ||
    (type === "INTERVAL" && intervalKey) ||
    (isTemporal(type) && timeKey) ||
    (/^(VARCHAR|JSON|BOOLEAN|UUID|TIME)$/.test(type) && ((text) => [text]));
  if (!keyOf) return null;
  return (a, b) => {
    const [one, other] = [keyOf(a), keyOf(b)];
    return one.map((piece, n) => (piece > other[n]) - (piece < other[n])).find(Boolean) ?? 0;
  };
}

function numberKey(text) {
  return text.endsWith("nan")
    ? [1]
    : [0, /^-?\d+$/.test(text) ? BigInt(text) : Number(text.replace("inf", "Infinity"))];
}

function intervalKey(text) {
  const [, minus, hours = 0, minutes = 0, seconds = 0] = text.match(/(-?)(\d+):(\d+):([\d.]+)/) ?? [];
  const time = BigInt(hours) * 3_600_000_000n + BigInt(Math.round((minutes * 60 + Number(seconds)) * 1e6));
  const spans = [...text.matchAll(/(-?\d+) (year|month|day)/g)].map(
    ([, count, unit]) => BigInt(count) * MICROSECONDS[unit],
  );
  return [spans.reduce((sum, span) => sum + span, minus ? -time : time)];
}

function timeKey(text) {
  const year = text.endsWith("infinity") ? Infinity : Number.parseInt(text);
  return [/^-|\(BC\)/.test(text) ? -year : year, text.replace(/^\d+/, "")];
}
