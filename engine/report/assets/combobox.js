// A text box with a list of the options that match what is typed. Focus stays in the box, as in ARIA's combobox pattern.
"use strict";
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// `options()` gives { names, content(), choose() } for each option, commonest first. Its names are the whole one
// and any shorter label. `whyNot()` explains why something may be missing.
function combobox(input, options, whyNot) {
  const LISTED = 50;
  const popup = input.nextElementSibling;
  const [list, note] = popup.children;
  const folded = new Map();
  let listed = [];
  let active = 0;

  // Case, accents, underscores and an address's escapes make no difference to a search.
  function fold(text) {
    if (!folded.has(text)) {
      const bytes = (escapes) => Uint8Array.from(escapes.split("%").slice(1), (hex) => parseInt(hex, 16));
      const decoded = text.replace(/(%[0-9a-f]{2})+/gi, (escapes) => new TextDecoder().decode(bytes(escapes)));
      folded.set(text, decoded.normalize("NFKD").replace(/\p{M}/gu, "").replaceAll("_", " ").toLowerCase().trim());
    }
    return folded.get(text);
  }

  // The very name comes first, then one that begins with the text. Words in a label count before those in a shared host.
  function matches(typed) {
    const text = fold(typed);
    const words = text.split(/\s+/);
    const holds = (name) => words.every((word) => fold(name).includes(word)) || name.includes(typed);
    const tests = [
      (names) => names.includes(typed),
      (names) => names.some((name) => fold(name) === text),
      (names) => names.some((name) => fold(name).startsWith(text)),
      (names) => holds(names.at(-1)),
      (names) => holds(names[0]),
    ];
    const ranks = tests.map(() => []);
    for (const option of options()) ranks[tests.findIndex((test) => test(option.names))]?.push(option);
    return ranks.flat();
  }

  function open() {
    const found = matches(input.value.trim());
    listed = found.slice(0, LISTED);
    const item = (option, place) =>
      element("li", { id: `${list.id}-${place}`, role: "option", onclick: () => choose(option) }, ...option.content());
    list.replaceChildren(...listed.map(item));
    const more = found.length > LISTED ? `The first ${LISTED} of ${found.length.toLocaleString("en")}. Type to narrow them.` : "";
    popup.hidden = false;
    input.ariaExpanded = "true";
    note.textContent = found.length ? more : `Nothing matches. ${whyNot()}`;
    activate(0);
  }

  function close() {
    popup.hidden = true;
    input.ariaExpanded = "false";
    input.removeAttribute("aria-activedescendant");
  }

  function activate(place) {
    if (!listed.length) return input.removeAttribute("aria-activedescendant");
    active = (place + listed.length) % listed.length;
    [...list.children].forEach((item, own) => (item.ariaSelected = String(own === active)));
    input.setAttribute("aria-activedescendant", list.children[active].id);
    list.children[active].scrollIntoView({ block: "nearest" });
  }

  function choose(option) {
    input.value = "";
    close();
    option.choose();
  }

  const keys = {
    ArrowDown: () => (popup.hidden ? open() : activate(active + 1)),
    ArrowUp: () => (popup.hidden ? open() : activate(active - 1)),
    Enter: () => (popup.hidden ? open() : listed.length && choose(listed[active])),
    Escape: () => (popup.hidden ? (input.value = "") : close()),
  };
  input.addEventListener("keydown", (event) => {
    if (event.key === "Tab" && input.value.trim() && !popup.hidden && listed.length) choose(listed[active]);
    if (!Object.hasOwn(keys, event.key) || event.isComposing) return;
    event.preventDefault();
    keys[event.key]();
  });
  input.addEventListener("input", open);
  input.addEventListener("click", open);
  input.addEventListener("blur", close);
  popup.addEventListener("mousedown", (event) => event.preventDefault()); // or the box would lose focus, and close the list
}
