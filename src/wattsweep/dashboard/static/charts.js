// Draws the page's charts. On a narrow screen, a legend goes below its chart.
const options = { responsive: true, displaylogo: false, showSendToCloud: false };
const legendBelow = { orientation: "h", yref: "container", y: 0, yanchor: "bottom" };

for (const chart of document.querySelectorAll("[data-figure]")) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  if (matchMedia("(max-width: 45rem)").matches) layout.legend ??= { ...legendBelow };
  Plotly.newPlot(chart, data, layout, options);
}
