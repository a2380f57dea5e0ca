"use strict";

const PAPER_WIDTH = 660;
const LABELS_WIDTH = 300;
const phone = matchMedia("screen and (max-width: 640px)");

function draw(width) {
  for (const chart of document.querySelectorAll(".chart")) {
    const { data, layout, narrow, names, cells_width } = JSON.parse(chart.nextElementSibling.textContent);
    if (names) data[0].customdata = names.rows.map((row) => names.columns.map((column) => [row, column]));
    if (phone.matches && !width) {
      for (const [part, changes] of Object.entries(narrow ?? {})) layout[part] = { ...layout[part], ...changes };
    }
    // A chart that is too wide for the paper is drawn at its least width, and the style sheet shrinks it.
    const drawn = width && Math.max(width, (cells_width ?? 0) + LABELS_WIDTH);
    chart.style.setProperty("--shrink", width ? width / drawn : 1);
    Plotly.react(chart, data, { ...layout, width: drawn }, { displayModeBar: false, responsive: true });
    // Plotly's own buttons answer only to a mouse.
    for (const button of chart.querySelectorAll(".updatemenu-button")) {
      button.setAttribute("tabindex", 0);
      button.setAttribute("role", "button");
      button.onkeydown = (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        button.dispatchEvent(new MouseEvent("click", { bubbles: true }));
      };
    }
  }
}

draw();
phone.addEventListener("change", () => matchMedia("screen").matches && draw());
// A page is printed before Plotly hears of its new width, so the charts are given that of the paper.
addEventListener("beforeprint", () => draw(PAPER_WIDTH));
addEventListener("afterprint", () => draw());

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

for (const input of document.querySelectorAll("[data-filter]")) {
  const cards = [...document.querySelectorAll(input.dataset.filter)];
  const names = (card) => [...card.querySelectorAll("h3, li")].map((element) => element.textContent).join(" ");
  const texts = cards.map((card) => fold(names(card)));
  const filter = () => {
    const words = fold(input.value).split(/\s+/).filter(Boolean);
    cards.forEach((card, place) => (card.hidden = !words.every((word) => texts[place].includes(word))));
    const found = cards.filter((card) => !card.hidden).length;
    input.nextElementSibling.textContent = words.length ? `${found || "None"} of ${cards.length}` : "";
  };
  input.addEventListener("input", filter);
  input.parentElement.hidden = false;

  // A link to a card must find it, even if the filter has hidden it.
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (link && document.getElementById(link.hash.slice(1))?.hidden) {
      input.value = "";
      filter();
    }
  });
}
