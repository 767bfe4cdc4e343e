"""`crawler audit`, and its report as text."""

import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from crawler.cli.output import (
    PageProgress,
    db_option,
    json_option,
    option,
    print_json,
    print_lines,
    say,
    site_option,
)
from crawler.messages.text import command, count, for_crawl

if TYPE_CHECKING:
    from crawler.audits import Audit, Finding, Section
    from crawler.robots.lint.problems import Level

_FINDINGS_SHOWN = 5
_PLACES_SHOWN = 3
_LEVELS: "tuple[Level, ...]" = ("error", "warning", "note")


@click.command
@db_option
@click.option(
    "--fail-on", type=click.Choice(_LEVELS, case_sensitive=False), help="Exit with 1 if anything is this bad, or worse."
)
@option("--limit", "N", "Findings to list of each kind. [default: 5; with --json, 1000]", type=int)
@site_option
@option("--url", "URL", "Only the findings on this URL, with every page that holds it.")
@option("--places", "N", "Pages to list for each finding. [default: 3; with --json, 10]", type=int)
@json_option
def audit(
    db: str,
    fail_on: "Level | None",
    limit: int | None,
    site: str | None,
    url: str | None,
    places: int | None,
    as_json: bool,
) -> None:
    """Report the mistakes on a crawled site, worst first. Makes no request.

    Example: crawler audit --fail-on warning
    """
    import asyncio

    from msgspec import to_builtins

    from crawler.api import auditing
    from crawler.audits import FINDINGS_LISTED
    from crawler.audits.kinds import NEVER_CHECKED

    if limit is None:
        limit = FINDINGS_LISTED if as_json else _FINDINGS_SHOWN
    if places is None and not (as_json or url):
        places = _PLACES_SHOWN
    with PageProgress() as progress:
        report = asyncio.run(auditing.audit(db=db, site=site, url=url, limit=limit, places=places, progress=progress))
    if as_json:
        print_json(to_builtins(each) | {"count": part.count} for part in report.sections for each in part.findings)
    else:
        print_lines(_text_lines(report))
    tell: Callable[[str], None] = say if as_json else lambda line: print_lines([line])
    gaps = [f"Not checked: {one.what}, such as {one.example}\n      {one.remedy}" for one in report.unchecked]
    for line in (*gaps, NEVER_CHECKED):
        for part in for_crawl(line, db).split("\n"):
            tell(part)
    if any(each.found_on_count > len(each.found_on) for each in report.findings):
        say(f"List every page that holds a URL with: {command('audit --url URL', db)}")
    if any(section.count > len(section.findings) for section in report.sections):
        say(f"List more with: {command(f'audit --limit {max(one.count for one in report.sections)}', db)}")
    if report.sections:
        say(f"After mending, fetch it all again with: {command('crawl --refresh --older-than 0s', db)}")
    if report.queued:
        say(f"The crawl has {count(report.queued, 'URL')} still to fetch, so there may be more to find.")
    sys.exit(1 if fail_on and report.reaches(fail_on) else 0)


def _text_lines(report: "Audit") -> Iterator[str]:
    for section in report.sections:
        yield from _section_lines(section)
        yield ""
    found = ", ".join(count(report.count(level), level) for level in _LEVELS)
    yield (
        f"{found if report.sections else 'Nothing found'} in {count(report.pages, 'page')} "
        f"on {count(report.origins, 'origin')}, crawled as {report.agent}."
    )


def _section_lines(section: "Section") -> Iterator[str]:
    yield f"{section.level.upper()}  {section.title} ({section.count:,})  [{section.kind}]"
    one_remedy = len({finding.remedy for finding in section.findings}) == 1
    for finding in section.findings:
        yield f"  {finding.url}{f', line {finding.line}' if finding.line else ''}"
        yield f"      {finding.detail}{'' if one_remedy else f' {finding.remedy}'}"
        yield from _place_lines(finding)
    if more := section.count - len(section.findings):
        yield f"  ... and {more:,} more"
    if one_remedy:
        yield f"  Fix: {section.findings[0].remedy}"


def _place_lines(finding: "Finding") -> Iterator[str]:
    for place in (place for place in finding.found_on if place != finding.url):
        yield f"      {'also in' if finding.line else 'found on'} {place}"
    if more := finding.found_on_count - len(finding.found_on):
        yield f"      ... and {more:,} more"
