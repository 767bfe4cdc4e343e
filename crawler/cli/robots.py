"""`crawler robots`, and the tester's report as text."""

import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crawler.cli.output import json_option, option, print_json, print_lines, say
from crawler.errors import StoreError
from crawler.messages.text import DEFAULT_DB, EXTENTS, count, verdict_reason

if TYPE_CHECKING:
    from crawler.robots_check.records import Access, Comparison, RobotsReport, UrlVerdict

_RULES_SHOWN = 15
_ORIGINS_SHOWN = 3


@click.command
@click.argument("source", metavar="FILE_OR_SITE", help="A robots.txt, or a site to fetch one from.")
@click.argument("urls", metavar="[URL]...", nargs=-1, help="URLs or paths to judge.")
@option("--agent", "NAME", "Whom to judge for. Repeatable. [default: *]", "agents", multiple=True)
@option("--against", "OLD_FILE", "List what changes from this file or site.")
@option("--db", "FILE", "A crawl to take URLs from. [default: crawl.db, if any]")
@option("--site", "ORIGIN", "Whose file it is, in a crawl of several sites.")
@option("--config", "FILE", "The proxy, CA and password to ask a site with.", type=Path)
@option("--limit", "N", "Changed URLs to list.", default=1000)
@json_option
def robots(
    source: str,
    urls: tuple[str, ...],
    agents: tuple[str, ...],
    against: str | None,
    db: str | None,
    site: str | None,
    config: Path | None,
    limit: int,
    as_json: bool,
) -> None:
    """Test a robots.txt: verdicts on URLs, or who is shut out and what is wrong.

    Exits with 1 if a given URL is disallowed.

    Example: crawler robots public/robots.txt / /products/ --agent Googlebot
    """
    import asyncio

    from crawler.api.auditing import check_robots

    def check(crawl: str | None) -> "RobotsReport":
        return asyncio.run(
            check_robots(
                source,
                urls,
                agents=agents,
                against=against,
                db=crawl,
                site=site,
                config=config,
                limit=limit,
            )
        )

    found_default_db = db is None and not urls and Path(DEFAULT_DB).is_file()
    try:
        report = check(DEFAULT_DB if found_default_db else db)
    except StoreError:
        if against or not found_default_db:
            raise
        report = check(None)
    if as_json:
        print_json(_json_records(report))
    else:
        print_lines(_text_lines(report))
    for remark in _remarks(report):
        say(remark)
    sys.exit(0 if report.allowed else 1)


def _json_records(report: "RobotsReport") -> list[object]:
    from msgspec import to_builtins

    def typed(kind: str, records: Iterable[object]) -> list[object]:
        return [{"type": kind} | to_builtins(record) for record in records]

    if report.comparison:
        return typed("change", report.comparison.changes)
    return typed("verdict", report.verdicts) or typed("access", report.access) + typed("problem", report.problems)


def _text_lines(report: "RobotsReport") -> Iterator[str]:
    if report.comparison:
        yield from _comparison_lines(report, report.comparison)
    elif report.verdicts:
        yield from _verdict_lines(report.verdicts)
    else:
        yield report.name
        for access in report.access:
            yield from _access_lines(access)
        yield from _lint_lines(report)


def _remarks(report: "RobotsReport") -> Iterator[str]:
    yield from report.notes
    if report.comparison and report.comparison.truncated:
        listed = len({change.url for change in report.comparison.changes})
        yield f"The list stops after {count(listed, 'URL')}. Raise --limit for more."
    if report.comparison and not report.allowed:
        refused = next(verdict for verdict in report.verdicts if not verdict.allowed)
        yield f"The exit status is 1 because {refused.url} is disallowed for {refused.agent}."
    serious = sum(problem.level != "note" for problem in report.problems)
    if serious and (report.comparison or report.verdicts):
        yield f"The lint finds {count(serious, 'mistake')} in the file. To see more, give the file or the site alone."


def _verdict_lines(verdicts: "list[UrlVerdict]") -> Iterator[str]:
    url_width = min(60, max(len(verdict.url) for verdict in verdicts))
    agent_width = max(len(verdict.agent) for verdict in verdicts)
    for verdict in verdicts:
        word = "allowed" if verdict.allowed else "DISALLOWED"
        yield f"{word:10}  {verdict.url:{url_width}}  {verdict.agent:{agent_width}}  {verdict_reason(verdict)}"


def _comparison_lines(report: "RobotsReport", comparison: "Comparison") -> Iterator[str]:
    from msgspec.structs import replace

    from crawler.robots_check.access import listed_agents

    if comparison.changes:
        rows, previous = [], None
        for change in comparison.changes:
            url = "" if change.url == previous else change.url
            rows.append(replace(change, url=url, agent=listed_agents(change.agents)))
            previous = change.url
        for change, line in zip(rows, _verdict_lines([*rows]), strict=True):
            yield f"now {line}{f' (was line {change.old_line}: {change.old_rule})' if change.old_line else ''}"
        yield ""
    among = " and ".join(filter(None, ["the given URLs" if report.verdicts else "", _crawled(report)]))
    whom = ", ".join(comparison.agents)
    if comparison.changes:
        disallowed, allowed = count(comparison.newly_disallowed, "URL"), comparison.newly_allowed
        yield f"{disallowed} newly disallowed and {allowed:,} newly allowed{whom and f' for {whom}'}, among {among}."
    else:
        yield f"No verdict changes for {whom or ('any crawler' if report.complete else 'those tried')} among {among}."


def _crawled(report: "RobotsReport") -> str:
    origins = report.crawled_origins
    more = f" and {len(origins) - _ORIGINS_SHOWN:,} more" if len(origins) > _ORIGINS_SHOWN else ""
    return f"the crawl's URLs on {', '.join(origins[:_ORIGINS_SHOWN])}{more}" if origins else ""


def _access_lines(access: "Access") -> Iterator[str]:
    names = ", ".join("any crawler that the file does not name" if name == "*" else name for name in access.agents)
    yield ""
    yield f"{EXTENTS[access.shut_out_of]}:"
    yield from textwrap.wrap(names, 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
    for rule in access.rules[:_RULES_SHOWN]:
        yield f"      line {rule.line}: {rule.rule}"
    if access.rule_count > _RULES_SHOWN:
        yield f"      ... and {count(access.rule_count - _RULES_SHOWN, 'more rule')}"


def _lint_lines(report: "RobotsReport") -> Iterator[str]:
    yield ""
    for problem in report.problems:
        yield f"{problem.level.upper():7}  line {problem.line}: {problem.detail}  [{problem.kind}]"
        yield f"         Fix: {problem.remedy}"
    if report.problems:
        yield ""
    tried = f" Prefixes were tried on {_crawled(report)}." if report.crawled_origins else ""
    yield f"{count(len(report.problems), 'problem') if report.problems else 'No problem'} found.{tried}"
