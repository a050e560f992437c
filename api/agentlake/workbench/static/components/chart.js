// ECharts, in the page's colours.

import { echarts } from "../../vendor/echart/index.js";
import { h, printable } from "../dom.js";
import { compact } from "../format.js";

export const SERIES_COLOURS = 7;

class Chart extends HTMLElement {
  connectedCallback() {
    this.instance = echarts.init(this, null, { renderer: "svg" });
    this.instance.on("click", (point) => this.spec.onpick?.(point.dataIndex, point.seriesIndex));
    this.resizing = new ResizeObserver(() => this.instance.resize());
    this.resizing.observe(this);
    this.draw = () =>
      this.instance.setOption(
        options(this.spec, (name) => this.colour(name)),
        true,
      );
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
 * `format` writes a value, and `tick` a mark on the axis. `slanted` makes room for every label. `onpick` gets the
 * positions of a clicked label and series.
 */
export function chart(title, spec) {
  return h("lake-chart", { role: "img", ariaLabel: title, spec });
}

function options({ labels, series, type = "bar", format, tick = compact, slanted, onpick }, colour) {
  const [muted, line] = [colour("muted"), colour("line")];
  const textStyle = { color: muted, fontFamily: getComputedStyle(document.body).fontFamily, fontSize: 12 };
  const colours = series.map((_, n) => colour(`series-${n % SERIES_COLOURS}`));
  // An element, because ECharts would take a string for HTML.
  const tooltip = (points) =>
    h(
      "div.tip",
      h("strong", labels[points[0].dataIndex]),
      points.map(({ seriesIndex, dataIndex }) => {
        const { name, values } = series[seriesIndex];
        const swatch = h("i", { style: `background: ${colours[seriesIndex]}` });
        return values[dataIndex] !== null && h("div", swatch, h("span", name), h("b", format(values[dataIndex])));
      }),
      points.length > 1 &&
        h("div.sum", h("span", "Total"), h("b", format(points.reduce((sum, { value }) => sum + (value ?? 0), 0)))),
    );
  return {
    animation: false,
    color: colours,
    textStyle,
    grid: { left: 4, right: 8, top: 12, bottom: 30, outerBoundsMode: "same" },
    legend: {
      type: "scroll",
      bottom: 0,
      icon: "circle",
      itemWidth: 9,
      itemHeight: 9,
      textStyle,
      pageTextStyle: textStyle,
      pageIconColor: muted,
      pageIconSize: 10,
    },
    tooltip: {
      trigger: "axis",
      confine: true,
      formatter: tooltip,
      backgroundColor: colour("surface"),
      borderColor: line,
      axisPointer: { type: "shadow" },
    },
    xAxis: {
      type: "category",
      data: labels.map(printable),
      axisLine: { lineStyle: { color: line } },
      axisLabel: {
        color: muted,
        width: 140,
        overflow: "truncate",
        ...(slanted ? { rotate: 35, interval: 0 } : { hideOverlap: true }),
      },
    },
    yAxis: { type: "value", axisLabel: { color: muted, formatter: tick }, splitLine: { lineStyle: { color: line } } },
    series: series.map(({ name, values }) => ({
      type,
      name: printable(name),
      data: values.map((value) => (value === null ? null : Number(value))),
      stack: type === "bar" ? "all" : null,
      barMaxWidth: 40,
      showSymbol: labels.length < 60,
      cursor: onpick ? "pointer" : "default",
    })),
  };
}
