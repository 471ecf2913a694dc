// Looks up the paths that explorer.py counted. A path is a list of states, oldest first, and a state is a number.
"use strict";
class SharedPaths {
  static START = 0;
  static END = -1;

  constructor(data) {
    this.data = data;
    this.size = data.names.length + 1;
    this.states = [...data.names.map((_, place) => place + 1), SharedPaths.START, SharedPaths.END];
    this.rows = new Map(); // by the row of a path less its last state, and that state
    this.waysOut = data.n.map(() => []);
    this.waysIn = data.n.map(() => []);
    const first = [...data.last];
    const tail = []; // the row of each path less its first state
    let row = this.size;
    data.branches.forEach((branches, parent) => {
      for (const stop = row + branches; row < stop; row++) {
        const last = data.last[row];
        this.rows.set(parent * this.size + last, row);
        first[row] = first[parent];
        tail[row] = parent < this.size ? last : this.rows.get(tail[parent] * this.size + last);
        this.waysOut[parent].push({ state: last || SharedPaths.END, row });
        this.waysIn[tail[row]].push({ state: first[row], row });
      }
    });
  }

  static isEdge = (state) => state <= 0;

  spellings(state) {
    return this.data.names[state - 1] ?? [state === SharedPaths.START ? "(start)" : "(end)"];
  }

  name = (state) => this.spellings(state)[0];
  label = (state) => this.spellings(state).at(-1);
  named = (name) => this.states.find((state) => this.name(state) === name);
  visits = (path) => this.data.n[this.row(path)];

  row(path) {
    return path.map((state) => Math.max(state, 0)).reduce((row, state) => this.rows.get(row * this.size + state));
  }

  // Whether the trail goes on past this end of a path.
  isOpen = (path, forward) => (forward ? path.at(-1) !== SharedPaths.END : path[0] !== SharedPaths.START);

  // The states that came after a path or before it, each with the row of the longer path, commonest first.
  branches(path, forward) {
    const ways = this.isOpen(path, forward) ? (forward ? this.waysOut : this.waysIn)[this.row(path)] : [];
    return [...ways].sort((a, b) => this.data.n[b.row] - this.data.n[a.row]);
  }

  // As much of a view as the page holds. A view is the state it is `at`, and the steps `before` and `after`, nearest first.
  held({ at, before, after }) {
    const path = [at];
    const follow = (steps, forward) => {
      const lost = steps.findIndex((state) => {
        const held = this.branches(path, forward).some((branch) => branch.state === state);
        if (held) path.splice(forward ? path.length : 0, 0, state);
        return !held;
      });
      return lost < 0 ? steps : steps.slice(0, lost);
    };
    return { at, before: follow(before, false), after: follow(after, true) };
  }

  static of = ({ at, before, after }) => [...[...before].reverse(), at, ...after];
}
