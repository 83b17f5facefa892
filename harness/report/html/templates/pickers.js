// Shows the chosen dataset or scenario, and the chosen procedure's embedding.

const FIRST_LETTER = 192;

function reveal(pane) {
  const waiting = pane.querySelector(":scope > script");
  if (waiting) pane.innerHTML = waiting.textContent;
  pane.hidden = false;
}

for (const select of document.querySelectorAll(".picker > .controls select")) {
  const picker = select.closest(".picker");
  const panes = picker.querySelectorAll(":scope > .pane");
  const show = () => panes.forEach((pane, index) => (index === select.selectedIndex ? reveal(pane) : (pane.hidden = true)));
  select.addEventListener("change", show);
  for (const button of picker.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => {
      select.selectedIndex = (select.selectedIndex + Number(button.dataset.step) + panes.length) % panes.length;
      show();
    });
  }
}

function redrawEmbedding(select) {
  const figure = select.closest("figure");
  // Each letter is one coordinate: all of the cells' x, then all of their y.
  const points = select.selectedOptions[0].dataset.points;
  const at = (index) => points.charCodeAt(index) - FIRST_LETTER;
  for (const path of figure.querySelectorAll("[data-cells]")) {
    const cells = path.dataset.cells.split(" ").map(Number);
    path.setAttribute("d", cells.map((cell) => `M${at(cell)} ${at(points.length / 2 + cell)}h.01`).join(""));
  }
  figure.querySelectorAll("[data-title=after]").forEach((title) => (title.textContent = select.value));
}

function saveEmbedding(button) {
  const svg = new XMLSerializer().serializeToString(button.closest("figure").querySelector("svg"));
  const href = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(svg)}`;
  Object.assign(document.createElement("a"), { href, download: "embedding.svg" }).click();
}

document.addEventListener("change", ({ target }) => target.matches(".embeddings select") && redrawEmbedding(target));
document.addEventListener("click", ({ target }) => target.matches(".embeddings button") && saveEmbedding(target));
