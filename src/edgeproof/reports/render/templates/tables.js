// Pages through long tables. Their rows are all in the page, hidden but for the first few.
for (const pager of document.querySelectorAll(".pager")) {
  const grid = pager.closest(".grid");
  const rows = [...grid.querySelectorAll("tbody tr")];
  const size = Number(grid.dataset.pageRows);
  const last = Math.ceil(rows.length / size) - 1;
  const buttons = pager.querySelectorAll("button");
  let page = 0;

  const move = (by) => {
    page = Math.max(0, Math.min(last, page + by));
    rows.forEach((row, index) => (row.hidden = Math.floor(index / size) !== page));
    pager.querySelector("output").textContent = `Page ${page + 1} of ${last + 1}`;
    for (const button of buttons) button.disabled = page === (button.dataset.move < 0 ? 0 : last);
  };
  for (const button of buttons) button.addEventListener("click", () => move(Number(button.dataset.move)));
  move(0);
}
