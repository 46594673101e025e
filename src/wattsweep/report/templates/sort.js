// A click on a heading sorts its table. Amounts go by their value, whatever their prefix.
const scale = { n: 1e-9, µ: 1e-6, m: 1e-3, k: 1e3 };
const binary = { K: 2 ** 10, M: 2 ** 20, G: 2 ** 30 };
const words = new Intl.Collator("en", { numeric: true });

function amount(text) {
  const found = /^(?:n=|~)?([-+]?[\d.]+(?:e[-+]?\d+)?)(?: ± [\d.]+| \[0, [\d.]+\])?(?: ([nµmk])[JsW]\b|([KMG])\b|(×))?/.exec(text.replace(/,(?=\d{3})/g, ""));
  if (!found) return NaN;
  const [, digits, prefix, size, times] = found;
  return times ? 100 * (digits - 1) : digits * (scale[prefix] ?? binary[size] ?? 1);
}

function sort(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const text = (row) => row.cells[heading.cellIndex].firstChild?.textContent.trim() ?? "";
  const order = (one, other) => {
    if (!heading.classList.contains("number")) return sign * words.compare(one, other);
    const [a, b] = [amount(one), amount(other)];
    return isNaN(a) || isNaN(b) ? isNaN(a) - isNaN(b) : sign * (a - b);
  };
  body.append(...[...body.rows].sort((one, other) => order(text(one), text(other))));
}

for (const heading of document.querySelectorAll("thead th")) {
  heading.tabIndex = 0;
  heading.addEventListener("click", () => sort(heading));
  heading.addEventListener("keydown", (event) => event.key === "Enter" && sort(heading));
}

// A link into a folded part unfolds it.
function reveal(address) {
  const target = document.getElementById(decodeURIComponent(address.slice(1)));
  if (!target) return;
  for (let part = target.querySelector(":scope > details.part") ?? target; part; part = part.parentElement) {
    if (part instanceof HTMLDetailsElement) part.open = true;
  }
  target.scrollIntoView({ block: target instanceof HTMLTableRowElement ? "center" : "start" });
}

addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", (event) => event.target.hash === location.hash && reveal(location.hash));
reveal(location.hash);
