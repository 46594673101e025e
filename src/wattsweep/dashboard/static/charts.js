// Draws the page's charts. On a narrow screen, a legend goes below its chart.
const options = { responsive: true, displaylogo: false, showSendToCloud: false };
const isNarrow = matchMedia("(max-width: 45rem)").matches;
const legendBelow = { orientation: "h", yref: "container", y: 0, yanchor: "bottom" };

for (const chart of document.querySelectorAll("[data-figure]")) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  if (isNarrow) layout.legend ??= { ...legendBelow };
  if (data[0]?.type === "heatmap") {
    // Slanted labels of several lines would overlap. Each cell has its number, so no scale is needed.
    const columnWidth = (chart.clientWidth - 300) / layout.xaxis.tickvals.length;
    layout.xaxis.tickangle = columnWidth < 150 ? -90 : 0;
    data[0].showscale = !isNarrow;
  }
  Plotly.newPlot(chart, data, layout, options);
}
