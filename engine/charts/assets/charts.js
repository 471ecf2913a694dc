"use strict";
for (const [name, spec] of Object.entries(JSON.parse(document.getElementById("chart-data").textContent))) {
  Plotly.newPlot(document.querySelector(`[data-chart="${name}"]`), spec.data, spec.layout, {
    displayModeBar: false,
    responsive: true,
    showTips: false,
  });
}
