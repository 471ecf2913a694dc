"""The logs of web servers, CDNs and load balancers, as a table of requests in which only page views are kept."""

import re
from collections.abc import Sequence
from dataclasses import replace

from trailchain.engine.backends.duck import Database
from trailchain.engine.base.errors import TrailchainError
from trailchain.engine.base.options import ReadOptions
from trailchain.engine.base.progress import note, warn
from trailchain.engine.logs.assets import API_CALL, ASSET
from trailchain.engine.logs.columns import Columns
from trailchain.engine.logs.source import Source, name_columns
from trailchain.engine.logs.text_files import TextFiles

UNREADABLE = "unreadable access log line"
MOST_UNREADABLE = 0.01
_QUOTED = r'"((?:[^"\\]|\\.)*)"'
_ADDRESSES = r"((?:[^ ]+, )*[^ ]+)"
LINES = {
    "common": rf"^(?:{_ADDRESSES} )??{_ADDRESSES} [^ ]+ ([^ ]+) \[([^\[\]]+)\] {_QUOTED} (\d\d\d|-) [^ ]+"
    rf'(?: {_QUOTED} {_QUOTED}( .*)?| [^"]*)?$',
    "balancer": rf"^(?:\w+ )?(\d{{4}}-[^ ]+Z) [^ ]+ ([^ ]+):\d+(?: [^ ]+){{4}} (\d+|-)"
    rf"(?: [^ ]+){{3}} {_QUOTED} {_QUOTED}(?: .*)?$",
}


def dialect_of(lines: Sequence[str]) -> str | None:
    """The kind of access log that starts with these lines, if any. Some may be broken."""
    if any(line.startswith("#Fields:") and " cs-uri" in line.replace("\t", " ") for line in lines):
        return "w3c"
    matched = {name: sum(bool(re.match(form, line[:10_000])) for line in lines) for name, form in LINES.items()}
    return next((name for name, count in matched.items() if count and 3 * count >= len(lines)), None)


def open_access_log(db: Database, text: TextFiles, dialect: str, options: ReadOptions) -> Source:
    text.strips_nul = True  # a log that is rotated while it is written starts with them
    lines = db.view("logs/access_lines", scan=text.scan(), filenames=name_columns(text.files, [])["filename"])
    layouts: dict[str, list[str]] = {}
    if dialect == "w3c":
        directives = db.execute(f"select distinct line from {lines} where prefix(line, '#Fields:') order by line")
        layouts = {line: line.lower().split()[1:] for (line,) in directives}
    fields = list(dict.fromkeys(name for names in layouts.values() for name in names))
    values = {"dialect": dialect, "lines": lines, "pattern": LINES.get(dialect), "layouts": layouts, "fields": fields}
    requests = db.table("logs/access_requests", asset=ASSET, api_call=API_CALL, **values)
    [(rows, unreadable, first, ahead, behind, agents, hosts)] = db.rows("logs/access_survey", requests=requests)
    if unreadable:
        _check_unreadable(db, text, requests, first, unreadable / rows, options.skip_bad_rows)
    if ahead or behind:
        note(f"Visitors are told apart by the forwarded address at the {'start' if ahead else 'end'} of each line.")
    if bots := _bots(agents or []):
        db.rows("logs/access_bots", requests=requests, bots=db.constants(bots, "varchar"))
    every_request = re.search(r"\bmethod\b", options.state or options.earlier.get("state", ""), re.IGNORECASE)
    found = {"ahead": ahead, "behind": behind, "hosts": hosts or [], "every_request": bool(every_request)}
    return Source(db.view("logs/access_log", requests=requests, unreadable=UNREADABLE, **found))


def _bots(agents: Sequence[str]) -> list[str]:
    from crawlerdetect import CrawlerDetect

    return list(filter(CrawlerDetect().is_crawler, agents))


def _check_unreadable(db: Database, text: TextFiles, requests: str, first: int, share: float, skip: bool) -> None:
    """Shows the first unreadable line, and stops at more of them than a server's mishaps explain."""
    [(file, number, line)] = db.rows("logs/access_fault", requests=requests, first=first)
    place = f"{text.files[file]}, line {number}"
    if share > MOST_UNREADABLE and not skip:
        raise TrailchainError(
            f"{place}: Cannot read the access log line {line!r}. {share:.1%} of the lines are unreadable, and only "
            f"{MOST_UNREADABLE:.0%} may be. Give logs of one format, or drop such lines with --skip-bad-rows."
        )
    warn(f"Unreadable lines are dropped. The first is {place}: {line!r}.")


def with_sites(columns: Columns, options: ReadOptions) -> ReadOptions:
    """Where a log holds several sites, their pages are told apart unless a state is given."""
    sites = f"select count(distinct host) > 1 from {columns.source.relation} where _dropped is null"
    if not options.state and columns.named("site_page") and columns.db.execute(sites)[0][0]:
        note("The log holds several sites. Using --state site_page")
        options = replace(options, state="site_page")
    is_by_site = (options.state, options.referrer) == ("site_page", "referrer")
    return replace(options, referrer="site_referrer") if is_by_site else options
