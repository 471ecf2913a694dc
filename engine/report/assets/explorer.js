// The explorer: turns typing, clicks and addresses into views. It looks every count and chance up, and estimates nothing.
"use strict";
(() => {
  const $ = (id) => document.getElementById(id);
  if (!$("explorer-data")) return;
  const data = JSON.parse($("explorer-data").textContent);
  const paths = new SharedPaths(data);
  const flow = new ExplorerFlow($("explorer-flow"), paths, pick);
  const alone = (at) => ({ at, before: [], after: [] });
  const translated = ({ at, before, after }, by) => ({ at: by(at), before: before.map(by), after: after.map(by) });
  const address = new ExplorerAddress(translated(alone(data.opening), paths.name), restore);
  let view;

  function show(wanted, note = "") {
    const focused = $("explorer-flow").contains(document.activeElement) && document.activeElement;
    const top = focused && focused.getBoundingClientRect().top;
    view = paths.held(wanted);
    const path = SharedPaths.of(view);
    const dropped = SharedPaths.of(wanted).length - path.length;
    if (dropped) note += ` ${ExplorerFlow.count(dropped, "step")} had to go, as the page does not hold the longer path.`;
    const facts = [flow.total(path), flow.medianTime(path), flow.goalRate(path)].filter(Boolean).join(" · ");
    $("explorer-path").replaceChildren(element("b", {}, ...flow.trail(path)), `: ${facts}. ${note}`);
    flow.draw(view);
    if (focused) refocus(focused.dataset.key, top);
  }

  // The same branch keeps the focus, and its place on the screen. If it has gone, a branch that is still there takes over.
  function refocus(key, top) {
    const visible = [...$("explorer-flow").querySelectorAll(".branch")].filter((branch) => branch.offsetParent);
    const same = visible.find((branch) => branch.dataset.key === key);
    const heir = same ?? visible.find((branch) => branch.dataset.key.startsWith(key.split(",")[0])) ?? $("find-state");
    heir.focus({ preventScroll: Boolean(same) });
    if (same) scrollBy({ top: same.getBoundingClientRect().top - top, behavior: "instant" });
  }

  function go(wanted, note) {
    address.go(translated(paths.held(wanted), paths.name));
    show(wanted, note);
    enableBack();
  }

  function restore(names, isNew) {
    const named = translated(names, paths.named);
    if (named.at === undefined) show(alone(data.opening), `The address names no state that this page holds. ${data.leftOut}`);
    else show(named);
    enableBack();
    if (isNew) $("explorer").scrollIntoView();
  }

  function enableBack() {
    $("explorer-back").ariaDisabled = String(!address.entry.earlier.length);
  }

  // Takes a branch of the column at this depth, or lets it go. The remainder opens the list of all that column's branches.
  function pick(forward, depth, state) {
    const side = forward ? "after" : "before";
    const added = state === undefined || view[side][depth] === state ? [] : [state];
    go({ ...view, [side]: [...view[side].slice(0, depth), ...added] });
    $("explorer-scroll").scrollTo({ left: forward ? $("explorer-scroll").scrollWidth : 0 });
    if (state !== undefined) return;
    $(`find-${side}`).value = "";
    $(`find-${side}`).focus();
    $(`find-${side}`).click();
  }

  function option(state, path, choose, shown = path) {
    const whole = () => paths.spellings(state).slice(0, -1).map((name) => element("small", { className: "whole", dir: "auto" }, name));
    const content = () => [element("span", {}, ...flow.trail(shown), ...whole()), element("small", {}, flow.total(path))];
    return { names: paths.spellings(state), content, choose };
  }

  // A state is offered with the steps already chosen before it, where the page holds that path, and then alone.
  function stateOptions(at) {
    const kept = { ...alone(at), before: view.before };
    const keeps = view.before.length && paths.held(kept).before.length === view.before.length;
    const note = view.before.length && !keeps ? "The page holds no path here from the steps chosen before. Back restores them." : "";
    return [...(keeps ? [kept] : []), alone(at)].map((own) => option(at, SharedPaths.of(own), () => go(own, note)));
  }

  combobox($("find-state"), () => paths.states.flatMap(stateOptions), () => data.leftOut);
  for (const [side, forward] of [["before", false], ["after", true]]) {
    const path = () => SharedPaths.of(forward ? view : { ...view, after: [] });
    const step = ({ state }) =>
      option(state, forward ? [...path(), state] : [state, ...path()], () => pick(forward, view[side].length, state), [state]);
    const whyNot = () => {
      if (!paths.isOpen(path(), forward)) return `The trail ${forward ? "ends" : "starts"} here.`;
      return path().length < data.longest ? `The list leaves out ${flow.unheldWays(path())}.` : "The page holds no longer paths.";
    };
    combobox($(`find-${side}`), () => paths.branches(path(), forward).map(step), whyNot);
  }
  $("explorer-back").onclick = () => address.back();
  $("explorer-restart").onclick = () => go(alone(data.opening));

  // The map's boxes are in the order of its buttons, and the trails' start comes after them.
  addEventListener("click", ({ target }) => {
    const box = target.closest?.("#map .annotation");
    const button = box ? $("site-map").querySelectorAll("[data-explore]")[box.dataset.index] : target.closest?.("[data-explore]");
    const at = button ? paths.named(button.dataset.explore) : box ? SharedPaths.START : undefined;
    if (at === undefined) return;
    $("explorer").scrollIntoView({ behavior: "instant" });
    go(alone(at));
    ($("explorer-flow").querySelector(".out .branch") ?? $("find-state")).focus({ preventScroll: true });
  }, { capture: true });

  restore(address.entry.view, Boolean(address.read()));
  const map = document.querySelector("#map .wide"); // on a phone it starts at its middle, where the main flow is
  map?.scrollTo((map.scrollWidth - map.clientWidth) / 2, 0);
})();
