"""Vendors' exports. The recipes are run as docs/recipes.md gives them."""

import itertools
import json
import re
import subprocess
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

RECIPES = (Path(__file__).parents[2] / "docs/recipes.md").read_text().replace("\\\n", "")


def ga4_event(page, user="1234567890.1709287200", session=1, name="page_view", second=0, batch=(None, None, None)):
    parameters = [
        {"key": "ga_session_id", "value": {"string_value": None, "int_value": session}},
        {"key": "page_location", "value": {"string_value": page, "int_value": None}},
    ]
    event = {"event_timestamp": (1709287200 + second) * 10**6, "event_name": name, "user_pseudo_id": user}
    order = dict(zip(["batch_page_id", "batch_ordering_id", "batch_event_index"], batch, strict=True))
    return event | {"user_id": None, "event_params": parameters} | order


@pytest.mark.parametrize("suffix", ["parquet", "json"])
def test_ga4(read, write, tmp_path, suffix):
    events = [
        ga4_event("https://s.example/d", second=1),
        ga4_event("https://s.example/c#top?", batch=(10, 1, 1)),
        ga4_event("https://s.example/b?q=1", batch=(9, 2, 10)),
        ga4_event("https://s.example/a", batch=(9, 2, 9)),
        ga4_event("https://s.example/a", name="scroll", second=2),
        ga4_event("e", session=2),
        ga4_event("f", session=None),
        ga4_event("g", user="1234567890.17092872"),
        ga4_event("h", user=None),
        ga4_event(None),
    ]
    log = tmp_path / f"events.{suffix}"
    if suffix == "json":  # BigQuery writes integers as strings, and leaves null fields out
        log.write_text(
            "\n".join(
                json.dumps(json.loads(json.dumps(event), parse_int=str, object_hook=without_nulls)) for event in events
            )
        )
    else:
        pq.write_table(pa.Table.from_pylist(events), log)
    for ga4 in (read(log), read(log, format="ga4")):
        assert ga4.trails == ["e", "f", "g", " ".join(f"https://s.example/{page}" for page in "abcd")]
        assert ga4.dropped == {"not a page view": 1, "no user": 1, "no state": 1}
    assert "scroll" in read(log, format="ga4", state="event_name").read.labels


def without_nulls(record):
    return {key: value for key, value in record.items() if value is not None}


def test_snowplow_with_and_without_a_header(read, refusal, write):
    places = {
        "event": 5,
        "event_id": 6,
        "domain_userid": 15,
        "page_urlpath": 35,
        "domain_sessionid": 123,
        "derived_tstamp": 124,
    }
    events = [("page_view", "2", "/b", "s", 2), ("page_view", "1", "/a", "s", 1), ("page_view", "1", "/a", "s", 3)]
    events += [("page_ping", "3", "/b", "s", 4), ("page_view", "4", "/c", "t", 5)]
    rows = [
        (kind, key, "u", page, session, f"2024-03-01 10:00:0{second}.000")
        for kind, key, page, session, second in events
    ]
    table = "".join(",".join(row) + "\n" for row in [places, *rows])
    fields = [dict(zip(places.values(), row, strict=True)) | {52: '{"data":[]}'} for row in rows]
    enriched = "".join("\t".join(row.get(place, "") for place in range(131)) + "\n" for row in fields)
    for text in (table, enriched):
        log = read(write(text), format="snowplow")
        assert (log.trails, log.dropped) == (["/a /b", "/c"], {"duplicate": 1, "not a page view": 1})
    fields[0] |= {18: "NZ", 54: "play", 77: "Browser", 130: "last"}
    enriched = "\t".join(fields[0].get(place, "") for place in range(131)) + "\n"
    state = "concat_ws(' ', geo_country, se_action, useragent, true_tstamp)"
    assert read(write(enriched), user="domain_userid", state=state).trails == ["NZ play Browser last"]
    assert "--format snowplow needs 'derived_tstamp'" in refusal(write("user,page\nu,a\n"), format="snowplow")


def recipe(name):
    """The arguments of each documented command that reads this file."""
    commands = re.findall(rf"^trailchain (sweep '?{re.escape(name)}.*)", RECIPES, re.MULTILINE)
    assert commands, f"no recipe reads {name}"
    return [subprocess.check_output(f"printf '%s\\n' {line}", shell=True, text=True).splitlines() for line in commands]


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


# (id, user, session, second, page): out of order, with a duplicate and a long pause outside any session.
VISITS = [
    (2, "u", 7, 20, "b"),
    (1, "u", 7, 10, "a"),
    (1, "u", 7, 10, "a"),
    (3, "v", None, 0, "c"),
    (4, "v", None, 7200, "d"),
]


def clock(second):
    return f"2024-03-01 {second // 3600:02}:00:{second % 60:02}.000000"


def segment(path):
    rows = [f"{key},{user},,{clock(59 - key)},{clock(second)},{page}\n" for key, user, _, second, page in VISITS]
    path.write_text("id,anonymous_id,user_id,received_at,timestamp,path\n" + "".join(rows))


def amplitude(path):
    names = ["uuid", "amplitude_id", "session_id", "event_time", "event_type", "event_id", "user_id"]
    rows = [
        (key, ord(user), session or -1, clock(second), page, key, None) for key, user, session, second, page in VISITS
    ]
    path.write_text(json_lines(dict(zip(names, row, strict=True)) for row in rows))


def mixpanel(path):
    path.write_text(
        json_lines(
            {"event": page, "properties": {"time": 1709251200 + second, "distinct_id": user, "$insert_id": f"k{key}"}}
            for key, user, _, second, page in VISITS
        )
    )


def posthog(path):
    rows = [
        {
            "uuid": str(key),
            "event": "$pageview" if page else "$pageleave",
            "distinct_id": user,
            "timestamp": clock(second),
        }
        | {"properties": json.dumps({"$session_id": session, "$pathname": page or "z"})}
        for key, user, session, second, page in [*VISITS, (9, "u", 7, 30, None)]
    ]
    pq.write_table(pa.Table.from_pylist(rows), path)


@pytest.mark.parametrize(
    ("name", "export"),
    [("pages.csv", segment), ("amplitude.json", amplitude), ("mixpanel.jsonl", mixpanel), ("posthog.parquet", posthog)],
)
def test_vendor_recipes(read, tmp_path, name, export):
    export(tmp_path / name)
    [(_, _, *arguments)] = recipe(name)
    options = {flag[2:].replace("-", "_"): value for flag, value in zip(arguments[::2], arguments[1::2], strict=True)}
    log = read(tmp_path / name, **options)
    assert (log.trails, log.dropped["duplicate"]) == (["a b", "c", "d"], 1)


def test_a_documented_command_reads_every_public_log(cli, data, fixtures, tmp_path, monkeypatch):
    logs = [
        path for path in data.iterdir() if path.name not in ("README.md", "expected.json", "wikispeedia_topics.csv")
    ]
    for path in [*data.iterdir(), fixtures]:
        (tmp_path / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    for log in logs:
        for arguments in recipe(log.name):
            account = cli.json(*arguments, "--no-holdout", "--max-order", 0)["input"]
            assert f"| {account['trails']:,} | {account['events']:,} | {account['states']:,} |" in RECIPES, arguments


def test_osie_against_a_plain_count(read, data):

    fixations = pd.read_csv(data / "osie_fixations.csv.gz").sort_values("fixation")
    fixations["cell"] = (fixations.y // 300 * 4 + fixations.x // 200 + 1).astype(int).astype(str)
    wanted = [
        [cell for cell, _ in itertools.groupby(cells)] for _, cells in fixations.groupby(["viewer", "image"]).cell
    ]
    options = {"user": "viewer", "session": "image", "order_by": "fixation", "grid": "2x4", "screen": "800x600"}
    assert read(data / "osie_fixations.csv.gz", **options).lists == sorted(wanted)
