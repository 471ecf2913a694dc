"use strict";
// Every number here was computed by `predict`. This only looks histories up, and offers no others.
{
  const data = JSON.parse(document.getElementById("explorer-data").textContent);
  const RESET = 0;
  const known = new Map(data.histories.map(([states, support, next, chances]) => [String(states), { states, support, next, chances }]));
  const $ = (id) => document.getElementById(id);
  const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  // A list of the states that `build` turns into a known history, commonest first.
  function picker(id, label, chosen, build, blank) {
    const choices = data.names.map((_, state) => ({ state, to: known.get(String(build(state))) })).filter(({ to }) => to);
    choices.sort((a, b) => b.to.support - a.to.support);
    const list = element("select", { id, ariaLabel: label, className: chosen === undefined ? "empty" : "" });
    if (blank) list.append(new Option(blank.text, ""));
    for (const { state } of choices) {
      list.append(new Option(data.names[state] ?? "(start of the trail)", state, false, state === chosen));
    }
    list.onchange = () => {
      show(list.value === "" ? blank.states : build(Number(list.value)));
      $(id)?.focus();
    };
    return choices.length ? [element("label", {}, element("span", {}, label), list)] : [];
  }

  // The longest ending of a history that the page holds.
  const ending = (states) => states.map((_, first) => states.slice(first)).find((part) => known.has(String(part)));

  function pickers(states) {
    const stepName = (back) => (back ? `${back} step${back > 1 ? "s" : ""} before` : "Now at");
    const earlier = picker(`back-${states.length}`, stepName(states.length), undefined, (state) => [state, ...states], { text: "(add a step)" });
    const own = states.flatMap((chosen, place) => {
      const later = states.slice(place + 1);
      const blank = later.length ? { text: "(anything)", states: later } : undefined;
      return picker(`back-${later.length}`, stepName(later.length), chosen, (state) => [state, ...later], blank);
    });
    return [...earlier, ...own];
  }

  function row(history, place, alone) {
    const state = history.next[place];
    const chance = history.chances[place];
    const without = alone?.chances[alone.next.indexOf(state)];
    const unlisted = alone ? `≤${percent(alone.chances.at(-1))}`.replace("≤<", "<") : "";
    const track = element("span", { className: "track" }, element("span", { className: "fill", style: `width: ${100 * chance}%` }));
    if (without !== undefined) track.append(element("span", { className: "mark", style: `left: ${100 * without}%` }));
    const onward = state === RESET ? undefined : ending([...history.states, state]);
    return element(
      "button",
      { type: "button", disabled: !onward, onclick: () => show(onward, onward.length <= history.states.length) },
      element("span", { className: state === RESET ? "name reset" : "name" }, data.names[state] ?? "(the trail ends)"),
      track,
      element("b", { className: "chance" }, percent(chance)),
      element("small", { className: "without" }, without === undefined ? unlisted : percent(without)),
    );
  }

  function show(states, shortened) {
    const history = known.get(String(states));
    const alone = states.length > 1 ? known.get(String(states.slice(-1))) : undefined;
    const rest = 1 - history.chances.reduce((sum, chance) => sum + chance);
    const limit = states.length < data.order ? "The longer history is too rare for this page." : "The model looks no further back.";
    $("history").replaceChildren(...pickers(states));
    $("basis").textContent = `${shortened ? `Older steps were dropped. ${limit} ` : ""}Seen ${history.support.toLocaleString("en")} time${history.support > 1 ? "s" : ""} in the log. The model's chance of each next step:`;
    $("next").replaceChildren(...history.next.map((_, place) => row(history, place, alone)));
    $("key").textContent = [
      rest >= 0.0005 ? `Anything else: ${percent(rest)}.` : "",
      alone ? "The orange mark and the small figure give the chance when only the current state is known." : "",
    ].join(" ");
  }

  if (known.size) show(data.first);
}
