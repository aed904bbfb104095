// Draws the charts that the page holds as specifications, and redraws them when their width changes.
const charts = [...document.querySelectorAll(".chart .live")].map((holder) => ({ holder, signals: {} }));

// Give values to the Vega signals of every chart inside an element, whether drawn yet or not.
function setSignals(element, signals) {
  for (const chart of charts.filter(({ holder }) => element.contains(holder))) {
    Object.assign(chart.signals, signals);
    for (const [name, value] of Object.entries(signals)) chart.view?.signal(name, value);
    chart.view?.runAsync();
  }
}

async function draw(chart) {
  const { holder } = chart;
  const specification = JSON.parse(holder.previousElementSibling.textContent);
  chart.width = holder.clientWidth;
  Object.assign(specification, { width: chart.width, config: configs[chart.width < 500 ? "narrow" : "wide"] });
  chart.view?.finalize();
  // Keeping the old height while the chart is replaced stops the page from jumping.
  if (chart.view) holder.style.minHeight = `${holder.clientHeight}px`;
  chart.view = (await vegaEmbed(holder, specification, { renderer: "svg", actions: false, tooltip: false })).view;
  holder.style.minHeight = "";
  setSignals(holder, chart.signals);
}

// A chart's true height is known only once it is drawn, so follow the address until the reader moves.
let moved = false;
for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => (moved = true));

async function drawAll() {
  const inTarget = ({ holder }) => Boolean(holder.closest(":target"));
  for (const chart of charts.toSorted((a, b) => inTarget(b) - inTarget(a))) {
    if (!chart.holder.clientWidth || chart.holder.clientWidth === chart.width) continue;
    await draw(chart).catch((error) => (chart.holder.textContent = `This chart could not be drawn: ${error}`));
    if (!moved && !document.body.dataset.drawn) document.querySelector(":target")?.scrollIntoView();
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "all";
}

let drawing = Promise.resolve();
const resizing = new ResizeObserver(() => (drawing = drawing.then(drawAll)));
for (const { holder } of charts) resizing.observe(holder);
