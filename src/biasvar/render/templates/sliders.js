// A slider only chooses among results that are already in the page. setSignals is in charts.js.
for (const slider of document.querySelectorAll(".slider")) {
  const input = slider.querySelector("input");
  const labels = JSON.parse(slider.dataset.labels);
  const readings = JSON.parse(slider.dataset.readings);
  const show = () => {
    const step = input.valueAsNumber;
    slider.querySelector("output").textContent = input.ariaValueText = labels[step];
    slider.querySelector("p").textContent = readings[step];
    setSignals(slider.parentElement, { step });
  };
  input.addEventListener("input", show);
  show();
}
