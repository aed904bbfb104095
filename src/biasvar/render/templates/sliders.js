// A slider only chooses among results that are already in the page.
async function draw(figure) {
  const specification = JSON.parse(figure.querySelector("script").textContent);
  const holder = figure.querySelector(".live");
  specification.config = configs[holder.clientWidth < 500 ? "narrow" : "wide"];
  const drawn = await vegaEmbed(holder, specification, { renderer: "svg", actions: false, tooltip: false });
  return drawn.view;
}

for (const slider of document.querySelectorAll(".slider")) {
  const input = slider.querySelector("input");
  const labels = JSON.parse(slider.dataset.labels);
  const readings = JSON.parse(slider.dataset.readings);
  const views = await Promise.all([...slider.parentElement.querySelectorAll(".chart")].map(draw));
  const show = () => {
    const step = input.valueAsNumber;
    slider.querySelector("output").textContent = input.ariaValueText = labels[step];
    slider.querySelector("p").textContent = readings[step];
    for (const view of views) view.signal("step", step).runAsync();
  };
  input.addEventListener("input", show);
  show();
  await new Promise((resume) => setTimeout(resume));
}
document.body.dataset.drawn = "all";
