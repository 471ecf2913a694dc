// Keeps the explorer's view in the address, by the names of its states, and its earlier views in the browser's history.
"use strict";
class ExplorerAddress {
  static PREFIX = "#explore?";

  // `restore` is called with the names of a view that the browser went to.
  constructor(opening, restore) {
    this.restore = restore;
    // A notebook's frame has no address, and its history is the notebook's.
    this.usable = location.protocol !== "about:";
    this.entry = (this.usable && history.state?.view && history.state) || { view: this.read() ?? opening, earlier: [] };
    this.write("replaceState");
    addEventListener("popstate", ({ state }) => this.usable && this.arrive(state));
  }

  read() {
    const query = new URLSearchParams(location.hash.slice(ExplorerAddress.PREFIX.length));
    const view = { at: query.get("at"), before: query.getAll("before").reverse(), after: query.getAll("after") };
    return location.hash.startsWith(ExplorerAddress.PREFIX) ? view : null;
  }

  static of({ at, before, after }) {
    const pairs = [...before.map((name) => ["before", name]).reverse(), ["at", at], ...after.map((name) => ["after", name])];
    return ExplorerAddress.PREFIX + new URLSearchParams(pairs);
  }

  write(method, address) {
    try {
      if (this.usable) history[method](this.entry, "", address);
    } catch {
      this.usable = false; // a sandbox forbids it
    }
  }

  // An entry with no state is new: a typed address, or a link to another section, which leaves the view as it is.
  arrive(state) {
    const { view, earlier } = this.entry;
    const typed = this.read();
    this.leaving = false;
    this.entry = state?.view ? state : typed ? { view: typed, earlier: [...earlier, view] } : { view, earlier };
    this.write("replaceState");
    this.restore(this.entry.view, Boolean(typed && !state));
  }

  go(view) {
    if (ExplorerAddress.of(view) === ExplorerAddress.of(this.entry.view)) return;
    this.entry = { view, earlier: [...this.entry.earlier.slice(-99), this.entry.view], pushed: true };
    this.write("pushState", ExplorerAddress.of(view));
  }

  back() {
    const { earlier, pushed } = this.entry;
    if (!earlier.length || this.leaving) return;
    // Browsers forget their oldest entries, and past them the browser's Back would leave the page.
    this.leaving = this.usable && pushed && earlier.length < history.length;
    if (this.leaving) return history.back();
    this.entry = { view: earlier.at(-1), earlier: earlier.slice(0, -1) };
    this.write("replaceState", ExplorerAddress.of(this.entry.view));
    this.restore(this.entry.view, false);
  }
}
