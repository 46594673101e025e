// A form with data-view chooses what its page shows, so the two must never seem to disagree.
for (const form of document.querySelectorAll("form[data-view]")) {
  const choice = () => new URLSearchParams(new FormData(form)).toString();
  form.reset();
  const shown = choice();
  form.addEventListener("change", () => {
    document.body.classList.toggle("is-outdated", choice() !== shown);
    if (form.dataset.view === "live") form.requestSubmit();
  });
}

// After Back, a browser may bring back a page as it was left, with changed controls and old comments.
addEventListener("pageshow", (event) => event.persisted && location.reload());

for (const form of document.querySelectorAll("form[data-confirm]")) {
  form.addEventListener("submit", (event) => {
    if (!confirm(form.dataset.confirm)) event.preventDefault();
  });
}

// On a phone, a row of results is a card, in which each cell needs its column's title.
function labelCells(within) {
  for (const cell of within.querySelectorAll(".result td")) {
    cell.dataset.label = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
  }
}
labelCells(document);

// Answers that have to be computed replace only their own section, while the user may be typing.
async function awaitAnswers(section) {
  try {
    const response = await fetch(section.dataset.pending);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const answers = page.querySelector(response.ok ? "#answers" : "main > p");
    section.replaceChildren(...answers.childNodes);
    labelCells(section);
  } catch {
    section.querySelector(".pending").textContent =
      "The server does not answer. Start it again, and reload this page.";
  }
}
document.querySelectorAll("[data-pending]").forEach(awaitAnswers);
