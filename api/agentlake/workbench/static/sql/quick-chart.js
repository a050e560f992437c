// A chart of a result's rows, by columns that the user chooses.

import { chart, seriesOf } from "../components/chart.js";
import { choose, empty, fill, h, select } from "../dom.js";
import { counted, instant, listed, whole } from "../format.js";
import { isNumeric, isTemporal } from "./types.js";

const MOST_SIDEWAYS_BARS = 200;
const KINDS = [
  ["bar", "Bars"],
  ["line", "Line"],
];

/** `chosen` has the `kind`, and the numbers of the columns `x`, `y` and `split`. What it lacks is guessed. */
export function quickChart(page, chosen, onchange) {
  const { columns, types, rows } = page;
  const all = columns.map((name, n) => [String(n), name]);
  const numbers = all.filter(([n]) => isNumeric(page, n));
  if (!numbers.length || !rows.length) return empty("Nothing to chart", "A chart needs rows with a column of numbers.");
  const [x] = all.find(([n]) => !isNumeric(page, n)) ?? all[0];
  const [y] = numbers.find(([n]) => n !== x) ?? numbers[0];
  const guessed = { kind: isTemporal(types[x]) ? "line" : "bar", x, y, split: "" };
  const shown = {};
  const [panel, note] = [h("div.panel.padded.scrolling"), h("small")];
  const choice = (key, label, options) => {
    shown[key] = options.some(([value]) => value === chosen[key]) ? chosen[key] : guessed[key];
    const change = (value) => {
      shown[key] = chosen[key] = value;
      draw(page, shown, panel, note);
      onchange();
    };
    return choose(select(label, options, change), shown[key]);
  };
  const splits = [["", "as one series"], ...all.map(([n, name]) => [n, `split by ${name}`])];
  const controls = [
    choice("kind", "Kind", KINDS),
    "of",
    choice("y", "Value", numbers),
    "by",
    choice("x", "Label", all),
  ];
  const bar = h("div.bar.padded", controls, choice("split", "Series", splits), note);
  draw(page, shown, panel, note);
  return [bar, panel];
}

function draw(page, { kind, x, y, split }, panel, note) {
  const { columns, types, rows, total } = page;
  const scale = isTemporal(types[x]) ? "time" : kind === "line" && isNumeric(page, x) ? "value" : null;
  const position = (label) => (scale === "time" ? Number(instant(label)) : Number(label));
  const points = rows
    .map((row) => [row[x] ?? "NULL", split ? (row[split] ?? "NULL") : columns[y], row[y]])
    .filter(([label, , value]) => value !== null && (!scale || Number.isFinite(position(label))));
  const labels = [...new Set(points.map(([label]) => label))];
  if (scale) labels.sort((a, b) => position(a) - position(b));
  const spec = {
    labels,
    series: seriesOf(labels, points),
    type: kind,
    format: (value) => (typeof value === "number" ? String(Number(value.toPrecision(12))) : value),
    ...(scale
      ? { scale, positions: labels.map(position) }
      : { sideways: kind === "bar" && labels.length <= MOST_SIDEWAYS_BARS }),
  };
  const summed = new Set(points.map(([label, part]) => JSON.stringify([label, part]))).size < points.length;
  fill(
    note,
    listed(
      total > rows.length && `the first ${whole(rows.length)} rows only`,
      summed && "rows with the same label are added up",
      points.length < rows.length && `${counted(rows.length - points.length, "row")} with no value left out`,
    ),
  );
  fill(panel, chart(`${columns[y]} by ${columns[x]}`, spec));
}
