// Sliders only choose among results that are already in the page. setSignals is in charts.js.
for (const sliders of document.querySelectorAll(".sliders")) {
  const evidence = sliders.parentElement;
  const readings = JSON.parse(sliders.dataset.readings);
  const show = () => {
    const signals = {};
    let combination = 0;
    for (const input of sliders.querySelectorAll("input")) {
      const labels = JSON.parse(input.dataset.labels);
      const position = (signals[input.name] = input.valueAsNumber);
      input.parentElement.querySelector("b").textContent = labels[position];
      input.setAttribute("aria-valuetext", labels[position]);
      combination = combination * labels.length + position;
    }
    sliders.querySelector("p").textContent = readings[combination];
    setSignals(evidence, signals);
  };
  sliders.addEventListener("input", show);
  show();

  // A pointer's slider waits until it is let go, or the page would move under the pointer.
  const fits = () => evidence.getBoundingClientRect().height <= innerHeight;
  sliders.addEventListener("change", () => fits() && evidence.scrollIntoView({ block: "nearest" }));
  sliders.addEventListener("focusin", ({ target }) => {
    if (target.matches(":focus-visible")) evidence.scrollIntoView({ block: fits() ? "nearest" : "start" });
  });
}
