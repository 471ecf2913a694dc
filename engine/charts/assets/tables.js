// Folds each table whose columns do not fit, so that no figure lies off the screen.
"use strict";
(() => {
  function fit(frame) {
    const table = frame.querySelector("table");
    table.classList.remove("folded");
    const digits = Math.max(...[...table.querySelectorAll("td.number")].map((cell) => cell.textContent.length));
    table.style.setProperty("--figure-width", `${Math.max(60, 7 * digits + 4)}px`);
    table.classList.toggle("folded", frame.scrollWidth > frame.clientWidth + 1);
  }

  const resized = new ResizeObserver((entries) => requestAnimationFrame(() => entries.forEach(({ target }) => fit(target))));
  document.querySelectorAll(".scroll:has(> table)").forEach((frame) => resized.observe(frame));
})();
