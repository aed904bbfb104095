const theme = document.getElementById("theme");
let dark = matchMedia("(prefers-color-scheme: dark)").matches;
theme.hidden = false;
theme.addEventListener("click", () => {
  dark = !dark;
  document.documentElement.dataset.theme = dark ? "dark" : "light";
});

for (const button of document.querySelectorAll(".copy")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    // Unlike navigator.clipboard, this also works in a notebook's frame and over plain HTTP.
    getSelection().selectAllChildren(button.previousElementSibling);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});

const tip = document.getElementById("tip");

function showTip(event) {
  const words = event.target.closest(".chart .role-mark > [aria-label]")?.getAttribute("aria-label");
  tip.hidden = !words;
  if (!words) return;
  tip.textContent = words;
  const furthest = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(8, Math.min(event.clientX - tip.offsetWidth / 2, furthest))}px`;
  tip.style.top = `${event.pageY - tip.offsetHeight - 14}px`;
}
document.addEventListener("pointermove", showTip);
document.addEventListener("pointerdown", showTip);

// In a notebook the frame grows to fit.
if (window.frameElement) {
  new ResizeObserver(() => {
    frameElement.style.height = `${document.body.scrollHeight + 2}px`;
  }).observe(document.body);
}
// There the page has no address of its own, and a plain link would load the notebook into it.
if (location.href === "about:srcdoc") {
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const section = document.getElementById(link.getAttribute("href").slice(1));
      section.focus();
      section.scrollIntoView();
    });
  }
}
