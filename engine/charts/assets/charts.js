// Draws each chart in the page's theme and at its width, and again when either changes or the page is printed.
"use strict";
(() => {
  // The colours of charts/specs.py, and the variables of page.css that stand for them.
  const THEMED = {
    "white": "card", "#ffffff": "card", "#1c2733": "ink", "#7b8794": "grey", "#e6eaee": "faint",
    "#0072b2": "blue", "#e69f00": "orange", "#009e73": "green", "#56b4e9": "sky", "#d55e00": "red", "#cc79a7": "pink",
  };
  const PRINT_WIDTH = 644; // inside a card on A4
  const CONFIG = { displayModeBar: false, showTips: false };
  const root = document.documentElement;
  const data = (id) => JSON.parse(document.getElementById(id).textContent);
  const specs = data("chart-data");
  const wholeNames = Object.entries(data("whole-names")).sort(([a], [b]) => b.length - a.length);
  const plots = [...document.querySelectorAll(".plot[data-chart]")];
  const widths = new Map();

  function themed(value, style, isColour = false) {
    if (Array.isArray(value)) return value.map((item) => themed(item, style, isColour));
    if (value && typeof value === "object") {
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, themed(item, style, key.includes("color"))]));
    }
    const variable = isColour && typeof value === "string" && THEMED[value.toLowerCase()];
    return variable ? style.getPropertyValue(`--${variable}`).trim() : value;
  }

  function draw(plot) {
    const width = root.classList.contains("printing") ? PRINT_WIDTH : plot.clientWidth;
    if (!width) return;
    widths.set(plot, width);
    const { data, layout } = themed(specs[plot.dataset.chart], getComputedStyle(root));
    Plotly.newPlot(plot, data, { ...layout, width }, CONFIG).then(() => finish(plot, width, layout.height));
  }

  function finish(plot, width, height) {
    for (const svg of plot.querySelectorAll(".main-svg")) svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    for (const text of plot.querySelectorAll("text")) {
      let rest = text.textContent;
      const found = [];
      for (const [short, whole] of wholeNames) {
        const place = rest.indexOf(short);
        if (place < 0) continue;
        found.push([place, whole]);
        rest = rest.replaceAll(short, " ".repeat(short.length)); // or a label inside this one would match too
      }
      if (!found.length) continue;
      text.dataset.whole = found.sort(([a], [b]) => a - b).map(([, whole]) => whole).join(" › ");
      text.setAttribute("tabindex", "0");
    }
  }

  function setPrinting(printing) {
    if (printing === root.classList.contains("printing")) return;
    root.classList.toggle("printing", printing);
    plots.forEach(draw);
  }

  plots.forEach(draw);
  const resized = new ResizeObserver((entries) => {
    if (root.classList.contains("printing")) return;
    for (const { target } of entries) if (target.clientWidth !== widths.get(target)) draw(target);
  });
  plots.forEach((plot) => resized.observe(plot));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plots.forEach(draw));
  matchMedia("print").addEventListener("change", (event) => setPrinting(event.matches));
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
})();
