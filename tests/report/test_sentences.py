"""Every sentence of the answer and of the charts, against the figures beside it, on random logs of many kinds.

A sentence must match a rule, and the rule must hold. Only a caption's sentence with no figure may go without one.
"""

import html
import random
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import pytest

import trailchain as tc
from benchmarks.faults import FAULTS, Site, faulty_log

PARTS = {
    "<p>": r"(under 0\.01%|-?[\d,.]+%)",
    "<n>": r"(\d[\d,]*(?:\.\d+)?)",
    "<q>": r"“([^”]*)”",
    "<s>": "s?",
    "<…>": "(.+?)",
}
CAUSE_WORDS = {
    "filter": "filter",
    "heavy_users": "heavy",
    "doubled_events": "twice|doubled",
    "tied_times": "tied",
    "assets": "assets",
    "weights": "weights|table's",
    "change_over_time": "change",
    "kinds_of_user": "differ",
    "going_back": "going back",
    "sequence": "sequence",
}


@dataclass(frozen=True)
class Figure:
    """A number as printed. It equals whatever rounds to it."""

    text: str

    def __eq__(self, value):
        if self.text == "under 0.01%":
            return 0 < value < 0.0001
        digits, scale = self.text.rstrip("%").replace(",", ""), 100 if self.text.endswith("%") else 1
        return abs(float(digits) - value * scale) <= 0.5001 * 10 ** -len(digits.partition(".")[2])

    __hash__ = None

    def __index__(self):
        return int(self.text.replace(",", ""))


@dataclass(frozen=True)
class Beside:
    """What a reader sees beside a sentence: its own chart's `rows`, the other charts' and the verdict."""

    document: dict
    rows: list

    def __getattr__(self, name):
        return self.document["verdict"][name]

    def table(self, chart):
        return self.document["charts"][chart]["table"]

    def column(self, name):
        return [row[name] for row in self.rows]

    def row(self, state):
        return next(row for row in self.rows if row["state"] == state)

    def top(self, name):
        return max(row[name] or 0 for row in self.rows if row.get("state", "") is not None)

    def held_out(self, order, name="gain"):
        return self.table(name)[int(order) - 1][f"held_out_{name}"]

    @property
    def peak(self):
        return max(row["held_out_gain"] or 0 for row in self.document["orders"][1:])

    @property
    def memory(self):
        return self.gain * sum(one["share"] for one in self.causes if one["cause"] in ("going_back", "sequence"))

    @property
    def clear(self):
        """Whether the log was large enough to look for memory, and showed no gain."""
        return self.order < 2 and self.tested_through > 1 and not self.causes

    def share_of(self, words):
        return next(one["share"] for one in self.causes if re.search(CAUSE_WORDS[one["cause"]], words))

    def is_main(self, words):
        return self.share_of(words) == max(one["share"] for one in self.causes)


def quoted(text):
    return re.findall("“(.*?)”", text)


def sized(words, gain):
    low, high = {"too little": (0, 0.01), "a modest": (0.01, 0.05), "a large": (0.05, 1)}[words]
    return low <= gain <= high


def stand_out(b, extent, names, share):
    rows = b.table("states")[: names.count("“")]
    held, visits = (sum(row[name] for row in rows) for name in ("share_of_gain", "share_of_visits"))
    in_order = quoted(names) == [row["state"] for row in rows]
    return in_order and share == held and held >= {"almost only": 0.8, "mostly": 0.5}[extent] and visits < held


def example(b, more, does, origin, less):
    case = b.document["cases"][0]
    history, following = case["more"]["history"], case["next"]
    fits = {
        "leave": following is None,
        "stay": following == history[-1],
        f"go back to “{following}”": following in history[:-1],
        f"go to “{following}”": following not in history,
    }
    came = [following] if origin == "it" else [name or None for name in re.findall("“(.*?)”|the start", origin)]
    shares = [case[side]["steps"] / case[side]["support"] for side in ("more", "less")]
    return (
        fits[does] and came == history[:-1] and [more, less] == shares and history[-1] == b.table("states")[0]["state"]
    )


def support(b, order, about):
    last = b.rows[-1]
    if isinstance(about, Figure):  # to two digits
        return order == last["order"] and float(about.text.replace(",", "")) == float(
            f"{1 / last['support_ratio']:.2g}"
        )
    number, scale = about.split()
    return Figure(number) == 1 / last["support_ratio"] / {"million": 1e6, "billion": 1e9, "trillion": 1e12}[scale]


def mildest_pruning(b):
    return next(row for row in b.rows if row["kept"] < 1)


ANSWER = {
    "What these users do next depends on (at least )?their last <n> steps(, but only just)?": (
        lambda b, least, n, just: (
            n == b.order and bool(just) == (b.memory < 0.01) and (not least or b.tested_through == b.order)
        )
    ),
    "They are not Markovian: .*": lambda b: b.markovian is False and b.gain > 0,
    "As memory, that is (too little|a modest|a large) .*": lambda b, size: sized(size, b.memory),
    "(Most|The largest part) of the gain comes from <…>(, which is not memory)?": lambda b, most, cause, other: (
        b.is_main(cause)
        and (most == "Most") == (b.share_of(cause) > 0.5)
        and bool(other) != bool(re.search("going back|sequence", cause))
    ),
    "History seems to matter, but only because of <…>": lambda b, cause: b.is_main(cause) and b.memory == 0 < b.gain,
    "The gain comes from <…>": lambda b, cause: cause.startswith(b.causes[0]["what"]),
    "No memory is found.* once that is allowed for|Memory: None found once the causes .*|Do not build a model .*|"
    "Run the report again once .*": lambda b: b.order == 1 and b.causes,
    "No sign of memory, as far as <n> steps back": lambda b, n: b.clear and n == b.tested_through and b.limited_by,
    "What these users do next depends only on where they are now|They are Markovian: .*": (
        lambda b: b.clear and b.markovian and b.order == 1
    ),
    "What these users do next shows no sign .*|They are Markovian|Even the current step .*": (
        lambda b: b.clear and b.markovian and b.order == 0
    ),
    "Earlier steps were not found to help .*|Use the current step alone, as .*": lambda b: b.clear,
    "This log cannot tell .*|Memory: Undecided .*|Until then, draw no .*|The counts on this page still hold": (
        lambda b: b.markovian is None and b.order < 2 and not b.clear and not b.causes
    ),
    "It has too few trails to hold .*|Add trails, .*": lambda b: b.document["holdout"]["folds"] < 2,
    "No trail has more than two events, .*": lambda b: b.document["input"]["longest_trails"][0] <= 2,
    "There is too little data to judge (?:histories of more than <n> state<s>|any history).*": (
        lambda b, n: b.limited_by == "data" and (n or 0) == b.tested_through
    ),
    "To learn more, .*": lambda b: b.markovian is None,
    "This answer leaves out .*|Run the report again without .*": lambda b: "Unlike the tables" in b.text,
    "Use the last <n> steps, as `fit --max-order <n>` does": (
        lambda b, n, flag: n == b.practical_order and flag == b.practical_order and b.memory >= 0.01
    ),
    "On new trails they cut surprise by <p>": lambda b, p: p == b.held_out(b.practical_order),
    "Use the current step alone, unless .* only <p>": lambda b, p: p == b.memory and b.memory < 0.01,
    r"History matters (almost only|mostly) at <…> \(<p> of the gain\)": stand_out,
    "History matters broadly": lambda b: b.table("states")[0]["share_of_gain"] < 0.5,
    "History matters where the visits are": lambda b: (
        0.5 <= (top := b.table("states")[0])["share_of_gain"] < top["share_of_visits"] / 0.8
    ),
    "The largest part of the gain, <p>, is at <q>": lambda b, p, state: (
        (state, p) == tuple(b.table("states")[0][name] for name in ("state", "share_of_gain"))
    ),
    "(?:There|At “.*”), <p> <…> if they came from <…>, and <p> if from .*": example,
    "Try `fit --method adaptive` .*": lambda b: b.is_main("going back"),
    "To see where the gain stops, try a --max-order above <n>": lambda b, n: n == b.order == len(b.table("gain")),
    "Allow for <…>: that is <p> of the gain, and not memory(?:; <…>)?": lambda b, what, p, remedy: any(
        (what, p, remedy or "") == (one["what"], one["share"], one["remedy"]) for one in b.causes
    ),
    r"Memory: <n>(\+)? steps The current step counts as one": lambda b, n, more: (
        n == b.order and bool(more) == (b.tested_through == b.order and bool(b.limited_by))
    ),
    "Longer histories were not tested": lambda b: b.tested_through == b.order,
    "Memory: None found On new trails, earlier steps gain (?:up to <p>, which could be chance|nothing)": (
        lambda b, p: b.clear and (p == b.peak if p else b.peak < 0.0001)
    ),
    "Tested as far as: <n> steps .*": lambda b, n: n == b.tested_through,
    r"Gain from history: <p> less surprise .* step, (?:with <n> steps|without .*) \(95% interval <p> to <p>\)": (
        lambda b, p, n, *ends: p == b.gain and list(ends) == b.gain_interval and (not n or p == b.held_out(n))
    ),
    "About <p> is memory": lambda b, p: p == b.memory,
    "Main cause: <p> of the gain comes from <…>": lambda b, p, cause: b.is_main(cause) and p == b.share_of(cause),
    "Next step guessed right: <p> (?:from the last <n> steps, against <p> )?from the current step alone": (
        lambda b, p, n, first: p == b.held_out(n or 1, "accuracy") and (first or p) == b.held_out(1, "accuracy")
    ),
}
CHARTS = {
    "Prediction improves up to <n> steps, (in a log of this size|and not clearly beyond)": lambda b, n, why: (
        n == b.order and b.held_out(n) > 0 and why.startswith("in") == bool(b.limited_by)
    ),
    "Prediction improves up to <n> steps, but only <n> of them are memory": (
        lambda b, n, real: real == b.order < int(n) and b.held_out(n) > b.held_out(real)
    ),
    "Prediction is still improving at <n> steps": lambda b, n: n == len(b.rows) and b.held_out(n) == b.peak,
    "Remembering more steps brings no clear gain .*": lambda b: b.clear,
    "The log is too small to tell these gains from chance": lambda b: b.tested_through < 2,
    "The solid line's rise to <p> could be luck": lambda b, p: p == b.peak and b.order < 2,
    "In sample, order <n> gains <p> over order 1": lambda b, n, p: p == b.rows[int(n) - 1]["gain"],
    "In the log as it is, history gains (?:<p> at best|nothing)": lambda b, p: (p or 0) == b.peak,
    "Unlike this chart, the verdict leaves out <…>": lambda b, what: what in b.text,
    "History gains <p>, which is not memory": lambda b, p: p in b.column("held_out_gain") and b.memory == 0,
    "<p> of the gain comes from <…>": lambda b, p, cause: b.is_main(cause) and p == b.top("share"),
    "The <p> that history gains, shared .*": lambda b, p: p == b.gain and sum(b.column("share")) == pytest.approx(1),
    "(On new trails|In sample), the best guess .* right <p> of the time(?:, and <p> from the last <n> steps)?": (
        lambda b, kind, first, later, n: (
            first == (curve := b.column("prefetch_accuracy" if kind == "In sample" else "held_out_accuracy"))[0]
            and (not later or later == curve[int(n) - 1])
        )
    ),
    "At order <n>, about 1 in <…> possible transitions occurs": support,
    "The log has <n> at order 1 and <n> at order <n>, .*": lambda b, first, last, n: (
        [first, last] == [b.rows[place]["transitions"] for place in (0, int(n) - 1)]
    ),
    "History matters most at <q>: <p> of the gain": (
        lambda b, state, p: p == b.row(state)["share_of_gain"] == b.top("share_of_gain")
    ),
    "The gain is spread widely: the top <n> states hold <p> of it": (
        lambda b, n, p: n == len(b.rows) and p == sum(b.column("share_of_gain")) < 0.5
    ),
    "A map of (?:all )?<n>(?: of <n>)? state<s>(?:: history matters most at (?:(“.*”)|the <n> marked ◆))?": (
        lambda b, n, total, named, marked: (
            n == len(b.rows)
            and (total or n) == b.document["input"]["states"]
            and (marked == len(marked_states(b)) if marked else set(quoted(named or "")) == marked_states(b))
        )
    ),
    "◆ marks where <p> of the gain .*": lambda b, p: (
        p == sum(row["share_of_gain"] for row in b.table("states") if row["state"] in marked_states(b))
    ),
    "<p> of trails start at <q>": lambda b, p, state: (
        (top := max((row for row in b.rows if not row["then"]), key=lambda row: row["share"]))["opening"] == [state]
        and p == top["share"]
    ),
    "Of the <n> trail<s>(?: that do not convert)?, <p> end at <q>": (
        lambda b, n, p, state: n == sum(b.column("trails")) and p == b.row(state)["share"] == b.top("share")
    ),
    "An average order of <n> does the work of a fixed order <n>": lambda b, own, fixed: any(
        own == row["fractional_order"] and row["held_out_gain"] >= 0.85 * b.held_out(fixed) for row in b.rows
    ),
    "Giving each state its own order saves little or nothing|No fixed order predicts new trails better .*": (
        lambda b: all(row["held_out_gain"] < max(b.peak, 0.001) for row in b.rows if row["fractional_order"] < 0.9)
    ),
    "There is little to share out: no fixed order gains more than <p>": (
        lambda b, p: float(p.text.removeprefix("under ")[:-1]) <= 1 and b.held_out(b.practical_order) < 0.015
    ),
    "It runs off the bottom, to a loss of <p>": lambda b, p: p == -min(b.column("held_out_gain")),
    "<p> of the transitions give <p> of the gain": lambda b, kept, gain: any(
        (kept, gain) == (row["kept"], row["held_out_gain"] / b.rows[0]["held_out_gain"]) for row in b.rows
    ),
    "Rare transitions matter: .* seen (?:only once|under <n> times) (?:leaves <p> of the gain|predicts .*)": (
        lambda b, n, p: (
            (n or 2) == (row := mildest_pruning(b))["min_count"]
            and (p == row["gain_kept"] < 0.9 if p else row["held_out_gain"] <= 0)
        )
    ),
    "None of these limits drops some .*": lambda b: set(b.column("kept")) == {1},
    "The order-<n> model, pruned .*": lambda b, n: n == b.practical_order,
    "Below 0% it predicts worse than order 1(?:, and it runs off the bottom, to <p>)?": (
        lambda b, p: min(b.column("gain_kept")) < 0 and (not p or p == min(b.column("gain_kept")))
    ),
    ".*, history gains up to <p>, (?:against <p> before|where no clear gain was found before|which could be chance)": (
        lambda b, after, before: after == b.top("filtered") and (not before or before == b.top("as_read"))
    ),
    ".*, history gains up to <p>, against <p> before with <n> steps": lambda b, after, before, order: (
        after == b.top("filtered") and before == b.top("as_read") and before == b.rows[int(order) - 1]["as_read"]
    ),
    ".*, history gains nothing": lambda b: b.top("filtered") < 0.0001,
    ".*, too little is left to tell whether history matters": lambda b: b.document["input"]["events"] < 20_000,
    "The filter adds no gain .*|Too little of the log with no memory .*": (
        lambda b: b.top("first_order_filtered") < 0.0001
    ),
    "(?:Beware: the filter alone gives|A log with no memory gains) up to <p> .*": (
        lambda b, p: p == b.top("first_order_filtered")
    ),
    "Counting a run .* removes <p> of the events": lambda b, p: p == b.document["repeats"],
    "Keeping trails of at least 6 events removes <p> of the trails": lambda b, p: p == b.document["short"],
    "This log does not show which states help or harm": (
        lambda b: all(row["lift_low"] <= 0 <= row["lift_high"] for row in b.rows if row["lift"] is not None)
    ),
    "<q> (gains|loses) an estimated <n> conversion<s>": lambda b, state, way, n: (
        n == abs((row := b.row(state))["lift"]) and (row["lift_low"] > 0 if way == "gains" else row["lift_high"] < 0)
    ),
    "<p> of conversions passed through <q>": lambda b, p, state: p == b.row(state)["seen_in"] == b.top("seen_in"),
    "Last touch gives <q> <p> of the credit; the chain gives it <p>": lambda b, state, *shares: (
        list(shares) == [b.row(state)[name] / conversions(b) for name in ("last_touch", "conversions")]
    ),
    "Shares of the <n> conversion<s>: .*": lambda b, n: n == conversions(b),
    "<p> of the visits to <q> went on to the goal": lambda b, p, state: p == b.row(state)["chance"],
    "<p> of <n> trail<s> get to <q>(?:; the most, <n>, stop at <q>)?": lambda b, p, n, last, most, state: (
        (n, last, p) == (b.rows[0]["in_time"], b.rows[-1]["state"], b.rows[-1]["in_time"] / b.rows[0]["in_time"])
        and (not most or most == b.row(state)["stopped"] == b.top("stopped"))
    ),
    "It leaves out <n> trail<s> that had too little time": (
        lambda b, n: n == b.document["funnel"]["steps"][0]["reached"] - b.rows[0]["in_time"]
    ),
    "Of the <n> trail<s> that stop at <q>, <p> then (?:end the trail|go to <q>)": lambda b, n, state, p, following: (
        any(n == row["stopped"] and state == row["state"] for row in b.table("funnel_steps"))
        and any((state, following, p) == (row["stop_at"], row["next"], row["share"]) for row in b.rows)
    ),
    "After <…>, <p> go on, against <p> of the others there": lambda b, history, *rates: (
        list(rates) == [b.rows[0]["rate"], b.rows[0]["baseline"]]
        and all(state in b.rows[0]["history"] for state in quoted(history))
    ),
    "It shows <n> of <n>: .*": lambda b, shown, total: int(shown) <= len(b.rows) and int(shown) < int(total),
    "Lines are 95% intervals.*": lambda b: any(name.endswith("_low") for name in b.rows[0]),
}


def marked_states(b):
    return {row["state"] for row in b.rows if row["marked"]}


def conversions(b):
    return b.document["attribution"]["conversions"]


def sentences(text):
    return [sentence.removesuffix(".") for sentence in re.split(r"(?<=\.) (?=[A-Z◆])", text)]


def matches(rules, sentence):
    for pattern, rule in rules.items():
        for part, expression in PARTS.items():
            pattern = pattern.replace(part, expression)
        if match := re.fullmatch(pattern, sentence):
            figure = re.compile(f"{PARTS['<p>']}|{PARTS['<n>']}")
            yield rule, [Figure(part) if part and figure.fullmatch(part) else part for part in match.groups()]


def check(rules, sentence, beside):
    found = list(matches(rules, sentence))
    assert found, f"No rule for: {sentence}"
    assert all(rule(beside, *parts) for rule, parts in found), f"Untrue: {sentence}"


def random_log(kind, seed):
    """A log and its options. Names are short, so sentences have them whole."""
    rng = random.Random(f"{kind} {seed}")
    order = rng.choice([2, 3]) if kind == "memory" else 2 if kind in FAULTS and seed % 2 else 1
    site = Site(rng, rng.choice([5, 12, 40]), rng.randint(2, 5), rng.uniform(3, 9), order, rng.choice([0.5, 2, 20]))
    if kind in FAULTS:
        return faulty_log(site, 10_000, {kind: FAULTS[kind][1][-1]})
    trails = {"tiny": rng.choice([1, 3, 10, 30, 100])}.get(kind, rng.choice([300, 2000]))
    log = [[f"/p{page}" for page in site.trail()[: 2 if kind == "pairs" else None]] for _ in range(trails)]
    if kind == "going back":
        log = [[*trail, trail[-2]] if len(trail) > 1 and rng.random() < 0.6 else trail for trail in log]
    return log, {}


def check_report(kind, seed):
    log, options = random_log(kind, seed)
    with tc.trails(log, **options) as trails:
        frame = trails.to_pandas()
        rows = list(zip(frame["states"], frame["weight"], strict=True))
        common = [state for state, _ in Counter(state for states, _ in rows for state in states[1:]).most_common()]
        asked = {"goal": common[1], "steps": common[2::-1]} if seed % 2 and len(common) > 3 else {}
        report = tc.report(trails, max_order=3 + seed % 2, **asked)
    document = report.to_dict()
    repeats = sum(n * (a == b) for states, n in rows for a, b in pairwise(states))
    document["repeats"] = repeats / document["input"]["events"]
    document["short"] = sum(n for states, n in rows if len(states) < 6) / document["input"]["trails"]

    answer, beside = document["answer"], Beside(document, [])
    tiles = [f"{tile['label']}: {tile['figure']} {tile['detail']}" for tile in answer["tiles"]]
    for text in [answer["headline"], answer["meaning"], *answer["advice"], *tiles]:
        for sentence in sentences(text):
            check(ANSWER, sentence, beside)
    for chart in document["charts"].values():
        beside = Beside(document, chart["table"])
        check(CHARTS, chart["title"], beside)
        for sentence in sentences(chart["caption"]):
            if re.search(r"\d", sentence) or any(matches(CHARTS, sentence)):
                check(CHARTS, sentence, beside)
    return report


def words(text):
    return re.sub("[“”'`]", "", html.unescape(text))


LOGS = [("no memory", 0), ("no memory", 1), ("pairs", 0), ("going back", 1)]
LOGS += [("memory", seed) for seed in range(3)] + [("tiny", seed) for seed in range(6)]
LOGS += [(fault, seed) for seed, fault in enumerate(FAULTS)]


@pytest.mark.parametrize(("kind", "seed"), LOGS)
def test_every_sentence_comes_from_its_figures(kind, seed):
    report = check_report(kind, seed)
    shown = words(re.sub("<[^>]*>", "", report.html[report.html.index("<header>") : report.html.index("</main>")]))
    for text in [report.answer.headline, *report.answer.advice, *(chart.title for chart in report.charts.values())]:
        assert words(text) in shown
    if report.answer.finding != "memory":
        assert report.model.order == 1
    if report.answer.finding == "undecided":
        assert not re.search("no memory (is |was )?found|none found|markovian(?!\\?)", shown, re.IGNORECASE)


def test_a_wrong_figure_would_be_caught():
    beside = Beside({}, [{"first_order_filtered": 0.009}])
    check(CHARTS, "Beware: the filter alone gives up to 0.9% to a log that has no memory", beside)
    for untrue in ("Beware: the filter alone gives up to 0.8% to a log", "The filter adds no gain to a log"):
        with pytest.raises(AssertionError, match="Untrue"):
            check(CHARTS, untrue, beside)
