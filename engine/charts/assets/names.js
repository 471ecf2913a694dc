// Shows the whole of a shortened name when an element with data-whole is hovered or focused.
"use strict";
(() => {
  const tip = Object.assign(document.createElement("div"), { id: "whole-name", role: "tooltip", dir: "auto", hidden: true });
  document.body.append(tip);
  let shown = null;

  function show(element) {
    shown?.removeAttribute("aria-describedby");
    shown = element;
    tip.hidden = !element;
    if (!element) return;
    element.setAttribute("aria-describedby", tip.id);
    tip.textContent = element.dataset.whole;
    tip.style.left = "0";
    const box = element.getBoundingClientRect();
    const fitsBelow = box.bottom + tip.offsetHeight + 8 < innerHeight;
    tip.style.top = `${fitsBelow ? box.bottom + 4 : box.top - tip.offsetHeight - 4}px`;
    tip.style.left = `${Math.max(8, Math.min(box.left, innerWidth - tip.offsetWidth - 8))}px`;
  }

  const named = (element) => element?.closest?.("[data-whole]") ?? null;
  addEventListener("mouseover", (event) => show(named(event.target)));
  addEventListener("focusin", (event) => show(named(event.target)));
  addEventListener("focusout", () => show(null));
  addEventListener("keydown", (event) => event.key === "Escape" && show(null));
  addEventListener("scroll", () => show(shown?.isConnected ? shown : null), { capture: true, passive: true });
})();
