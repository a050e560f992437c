// ECharts, in the page's colours.

import { echarts } from "../../vendor/echart/index.js";
import { h, printable } from "../dom.js";
import { compact, shortened } from "../format.js";

const SERIES_COLOURS = 7;
const BAR_PIXELS = 24;

class Chart extends HTMLElement {
  connectedCallback() {
    this.instance = echarts.init(this, null, { renderer: "svg" });
    this.instance.on("click", (point) => this.spec.onpick?.(point.dataIndex, point.seriesIndex));
    this.draw = () => this.instance.setOption(options(this.spec, this), true);
    this.resizing = new ResizeObserver(() => this.instance.resize());
    this.resizing.observe(this);
    addEventListener("themechange", this.draw);
    this.draw();
  }

  disconnectedCallback() {
    removeEventListener("themechange", this.draw);
    this.resizing.disconnect();
    this.instance.dispose();
  }

  /** ECharts computes with colours, so it needs the value that the stylesheet's variable has now. */
  colour(name) {
    this.style.color = `var(--${name})`;
    return getComputedStyle(this).color;
  }
}
customElements.define("lake-chart", Chart);

/**
 * Stacked bars or lines over `labels`. Each of `series` has a `name` and one of `values` for each label.
 * With `positions`, one number for each label, the axis is a scale of that `scale`: "time" or "value".
 * `sideways` lays the bars down, which makes room for every label. `format` writes a value, and `tick` a mark on the
 * axis, whose distance is a multiple of one of `steps` if there are any. `onpick` gets the places of a clicked label and series.
 */
export function chart(title, spec) {
  const style = spec.sideways ? `flex: none; height: ${spec.labels.length * BAR_PIXELS + 70}px` : "";
  return h("lake-chart", { role: "img", ariaLabel: title, spec, style });
}

/** From points of `[label, part, value]`: a series for each of the largest parts, and one for all the others. */
export function seriesOf(labels, points) {
  const sum = (some) => some.reduce((total, [, , value]) => total + Number(value), 0);
  const parts = [...Map.groupBy(points, ([, part]) => part)].sort(([, a], [, b]) => sum(b) - sum(a));
  const rest = parts.length > SERIES_COLOURS ? parts.splice(SERIES_COLOURS - 1) : [];
  const valuesOf = (some) => {
    const byLabel = Map.groupBy(some, ([label]) => label);
    // A lone value stays the text that it was, with all its digits.
    return labels.map((label) => byLabel.get(label)).map((at) => (at?.length > 1 ? sum(at) : (at?.[0][2] ?? null)));
  };
  const series = parts.map(([part, some]) => ({ part, name: part ?? "unknown", values: valuesOf(some) }));
  if (rest.length) series.push({ name: `${rest.length} others`, values: valuesOf(rest.flatMap(([, some]) => some)) });
  return series;
}

function options(spec, element) {
  const { labels, positions, scale, series, type = "bar", format, tick = compact, steps, sideways, onpick } = spec;
  const [muted, line] = [element.colour("muted"), element.colour("line")];
  const textStyle = { color: muted, fontFamily: getComputedStyle(document.body).fontFamily, fontSize: 12 };
  const colours = series.map((_, n) => element.colour(`series-${n}`));
  // An element, because ECharts would take a string for HTML.
  const tooltip = ([{ dataIndex }]) => {
    const values = series.map((each) => each.values[dataIndex]);
    const row = ({ name }, n) =>
      values[n] !== null &&
      h("div", h("i", { style: `background: ${colours[n]}` }), h("span", name), h("b", format(values[n])));
    const total = values.reduce((sum, value) => sum + Number(value), 0);
    const summed = series.length > 1 && h("div.sum", h("span", "Total"), h("b", format(total)));
    return h("div.tip", h("strong", labels[dataIndex]), series.map(row), summed);
  };
  const letters = sideways ? Math.min(Math.round(element.clientWidth / 18), 48) : 22;
  const labelAxis = {
    ...(positions ? { type: scale, scale: true } : { type: "category", data: labels.map(printable) }),
    inverse: sideways,
    axisLine: { lineStyle: { color: line } },
    splitLine: { show: false },
    axisLabel: {
      color: muted,
      hideOverlap: true,
      alignMaxLabel: labels.length > 20 && !sideways ? "right" : undefined,
      ...(!positions && { formatter: (label) => shortened(label, letters) }),
    },
  };
  const tallest =
    steps && Math.max(...labels.map((_, n) => series.reduce((sum, { values }) => sum + Number(values[n]), 0)));
  const valueAxis = {
    type: "value",
    interval:
      steps && (steps.find((step) => 6 * step >= tallest) ?? steps.at(-1) * Math.ceil(tallest / 6 / steps.at(-1))),
    position: sideways ? "top" : "left",
    axisLabel: { color: muted, formatter: tick, hideOverlap: true },
    splitLine: { lineStyle: { color: line } },
  };
  const point = (value, n) => {
    const number = value === null ? null : Number(value);
    return positions ? [positions[n], number] : number;
  };
  return {
    animation: false,
    useUTC: true,
    color: colours,
    textStyle,
    grid: { left: 4, right: 8, top: 12, bottom: 30, outerBoundsMode: "same" },
    legend: {
      type: "scroll",
      bottom: 0,
      icon: "circle",
      itemWidth: 9,
      itemHeight: 9,
      formatter: (name) => shortened(name, 36),
      textStyle,
      pageTextStyle: textStyle,
      pageIconColor: muted,
      pageIconSize: 10,
    },
    tooltip: {
      trigger: "axis",
      confine: true,
      formatter: tooltip,
      backgroundColor: element.colour("surface"),
      borderColor: line,
      axisPointer: { type: positions ? "line" : "shadow" },
    },
    xAxis: sideways ? valueAxis : labelAxis,
    yAxis: sideways ? labelAxis : valueAxis,
    series: series.map(({ name, values }) => ({
      type,
      name: printable(name),
      data: values.map(point),
      stack: type === "bar" ? "all" : null,
      barMaxWidth: 40,
      barMinWidth: positions ? 2 : null,
      connectNulls: true,
      showSymbol: labels.length < 100,
      cursor: onpick ? "pointer" : "default",
    })),
  };
}
