// Draws a view of the explorer: its state, and a column for each split of the ways in and out.
"use strict";
class ExplorerFlow {
  static BRANCHES = 6;

  // `pick(forward, depth, state)` is called for a click on a branch. The remainder has no state.
  constructor(root, paths, pick) {
    Object.assign(this, { root, paths, pick, data: paths.data, ribbons: [] });
    new ResizeObserver(() => this.drawRibbons()).observe(root);
    root.addEventListener("keydown", (event) => this.move(event));
  }

  static count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
  static percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

  name(state) {
    const made = element("bdi", {}, this.paths.label(state));
    if (this.paths.spellings(state).length > 1) made.dataset.whole = this.paths.name(state);
    return made;
  }

  trail = (path) => path.flatMap((state, place) => [place ? " › " : "", this.name(state)]);
  total = (path) => ExplorerFlow.count(this.paths.visits(path), path.some(SharedPaths.isEdge) ? "trail" : "visit");

  goalRate(path) {
    const { converted, goals, n } = this.data;
    if (!converted || path.at(-1) === SharedPaths.END || goals.includes(path.at(-1))) return "";
    const row = this.paths.row(path);
    return `goal ${ExplorerFlow.percent(converted[row] / n[row])}`;
  }

  medianTime(path) {
    const events = path.filter((state) => !SharedPaths.isEdge(state)).length;
    const time = events > 1 && this.data.times?.[this.data.time[this.paths.row(path)]];
    return time ? `median ${time}` : "";
  }

  draw({ at, before, after }) {
    const facts = [this.total([at]), this.goalRate([at])].map((text) => element("small", {}, text));
    const anchor = element("div", {}, element("b", {}, this.name(at)), ...facts);
    this.ribbons = [];
    const side = (steps, forward) => {
      const columns = [];
      for (let depth = 0, source = anchor; source; depth++) {
        const taken = steps.slice(0, depth);
        const path = SharedPaths.of(forward ? { at, before, after: taken } : { at, before: taken, after: [] });
        if (!this.paths.isOpen(path, forward)) break;
        columns.push(this.column(path, forward, depth, steps[depth], source));
        source = columns.at(-1).querySelector(".chosen");
      }
      return columns;
    };
    this.svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
    this.svg.ariaHidden = "true";
    const middle = element("div", { className: "column anchor" }, anchor);
    this.root.replaceChildren(this.svg, ...side(before, false).reverse(), middle, ...side(after, true));
    this.drawRibbons();
  }

  column(path, forward, depth, chosen, source) {
    const { n, model, longest } = this.data;
    const title = element("span", {}, element("b", {}, forward ? "After " : "Before "), ...this.trail(path));
    const heading = element("h4", {}, title, " ", element("span", {}, this.total(path)));
    const column = element("div", { className: `column ${forward ? "out" : "in"}`, role: "group", ariaLabel: heading.textContent }, heading);
    if (path.length >= longest) {
      column.append(element("p", {}, `The page follows paths of up to ${longest} states. The paths command goes further.`));
      return column;
    }
    const total = this.paths.visits(path);
    const all = this.paths.branches(path, forward);
    const most = all.length <= ExplorerFlow.BRANCHES + 2 ? all.length : ExplorerFlow.BRANCHES; // a remainder takes a row too
    const shown = all.filter(({ state }, rank) => rank < most || state === chosen || SharedPaths.isEdge(state));
    const sum = (branches, values) => branches.reduce((soFar, { row }) => soFar + values[row], 0);
    const add = (state, kind, figures) => {
      const button = this.branch({ total, ...figures, chance: forward ? figures.chance : undefined });
      button.className = `branch ${kind}`;
      button.dataset.key = [forward, depth, state];
      button.onclick = () => button.ariaDisabled !== "true" && this.pick(forward, depth, state);
      this.ribbons.push({ source, button, kind, forward, share: figures.n / total });
      return column.appendChild(button);
    };
    for (const { state, row } of shown) {
      const longer = forward ? [...path, state] : [state, ...path];
      const last = path.slice(-1);
      const alone = forward && path.length > 1 ? this.paths.visits([...last, state]) / this.paths.visits(last) : undefined;
      const edge = SharedPaths.isEdge(state);
      const name = edge ? (forward ? "Exit (end)" : "Entry (start)") : this.paths.label(state);
      const kind = `${edge ? "edge" : ""} ${state === chosen ? "chosen" : ""}`;
      const button = add(state, kind, { name, n: n[row], chance: model[row], alone, more: [this.medianTime(longer), this.goalRate(longer)] });
      button.ariaPressed = String(state === chosen);
      if (this.paths.spellings(state).length > 1) button.dataset.whole = this.paths.name(state);
    }
    const [rest, unheld] = [total - sum(shown, n), total - sum(all, n)];
    if (rest) {
      const others = all.length - shown.length;
      const name = others ? `All others: show ${others.toLocaleString("en")} more` : "All others";
      add(undefined, "rest", { name, n: rest, chance: Math.max(1000 - sum(shown, model), 0), more: [] }).ariaDisabled = String(!others);
    }
    if (unheld) column.append(element("p", {}, `${unheld.toLocaleString("en")} of the others went by ${this.unheldWays(path)}.`));
    return column;
  }

  unheldWays(path) {
    const tooRare = path.length < this.data.allShared ? "" : ", or too rare to fit this page";
    return `ways that only one ${this.data.unit} took${tooRare}`;
  }

  branch({ name, n, total, chance, alone, more }) {
    const { percent } = ExplorerFlow;
    const track = element("span", { className: "track" }, element("span", { className: "fill", style: `width: ${(100 * n) / total}%` }));
    if (alone !== undefined) track.append(element("span", { className: "mark", style: `left: ${100 * alone}%` }));
    if (alone !== undefined) track.title = `${percent(alone)} after the last state alone`;
    const modelled = chance === undefined ? "" : `model ${percent(chance / 1000 || Number.MIN_VALUE)}`;
    return element(
      "button",
      { type: "button" },
      element("span", { className: "name" }, element("bdi", {}, name)),
      element("b", { className: "share" }, percent(n / total)),
      element("small", { className: "count" }, n.toLocaleString("en")),
      element("small", { className: "model" }, modelled),
      ...(more.filter(Boolean).map((text) => element("small", { className: "more" }, text))),
      track,
    );
  }

  // Each split fans out from the box that it splits. A ribbon is as thick as its share of that box.
  drawRibbons() {
    const BAND = 44;
    const origin = this.root.getBoundingClientRect();
    const used = new Map();
    const ribbon = ({ source, button, kind, forward, share }) => {
      const [from, to] = [source, button].map((box) => box.getBoundingClientRect());
      const [x0, x1] = (forward ? [from.right, to.left] : [from.left, to.right]).map((x) => x - origin.left);
      const above = used.get(button.parentNode) ?? 0;
      used.set(button.parentNode, above + share);
      const [thickness, middle] = [BAND * share, (x0 + x1) / 2];
      const y0 = from.top - origin.top + (from.height - BAND) / 2 + BAND * above;
      const y1 = to.top - origin.top + (to.height - thickness) / 2;
      const [low0, low1] = [y0 + thickness, y1 + thickness];
      const path = document.createElementNS(this.svg.namespaceURI, "path");
      path.setAttribute("class", kind);
      path.setAttribute("d", `M${x0} ${y0}C${middle} ${y0} ${middle} ${y1} ${x1} ${y1}V${low1}C${middle} ${low1} ${middle} ${low0} ${x0} ${low0}Z`);
      return path;
    };
    this.svg?.replaceChildren(...this.ribbons.map(ribbon));
  }

  // Up and down move through the branches in order, and left and right to the next column's choice or its first branch.
  move(event) {
    const step = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.metaKey || event.ctrlKey) return;
    event.preventDefault();
    const visible = [...this.root.querySelectorAll(".branch")].filter((branch) => branch.offsetParent);
    if (["ArrowUp", "ArrowDown"].includes(event.key)) return visible[visible.indexOf(event.target) + step]?.focus();
    const columns = [...new Set(visible.map((branch) => branch.parentNode))];
    const column = columns[columns.indexOf(event.target.parentNode) + step];
    (column?.querySelector(".chosen") ?? column?.querySelector(".branch"))?.focus();
  }
}
