"""`crawler export`, and its summary."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import click

from crawler.cli.output import PageProgress, db_option, option, say, site_option
from crawler.exports import FORMATS
from crawler.messages.text import command, count
from crawler.urls import hide_password

if TYPE_CHECKING:
    from crawler.exports.request import Exported

_WHY = {
    "noindex": "the owner said noindex",
    "purpose": "the owner said no to this purpose, or to that of the crawl",
    "tdm_unsettled": "their site's /.well-known/tdmrep.json, which may reserve them, has not been fetched. "
    "Run `crawler crawl` on this database to ask for it, then export again",
    "expired": "the unavailable_after date has passed",
    "noarchive": "the owner forbids a copy",
    "nosnippet": "may not be quoted, which rules out ai-input",
    "max_snippet": "may be quoted only in part, which rules out a whole copy for ai-input",
    "data_nosnippet": "a part may not be quoted, which rules out a whole copy for ai-input",
    "hidden": "gone, moved, denied or disallowed since it was fetched",
    "forgotten": "removed with `crawler forget`",
    "robots_txt": "robots.txt disallows it",
    "no_text": "kept as a file, with no text",
}


@click.command
@option("--format", "|".join(FORMATS), "[default: by the ending of --out, or else jsonl]")
@option("--out", "PATH", "A file (.gz is compressed), or a folder for markdown.")
@db_option
@site_option
@option("--language", "CODE", "Only pages in this language, or these: en,pt-BR.", multiple=True)
@click.option("--unique", is_flag=True, help="Leave out duplicates and near duplicates.")
@option("--purpose", "search|ai-input|ai-train", "What the pages are for. [default: as crawled]")
@click.option("--changed", is_flag=True, help="Only what the last run changed, with removals.")
@option("--columns", "A,B", "Only these fields, which skips the work for the rest.", multiple=True)
@click.option("--markdown", is_flag=True, help="Add each page's Markdown to its record.")
@click.option("--no-link-targets", is_flag=True, help="In Markdown, keep only the words of links and images.")
def export(
    format: str | None,
    out: str | None,
    db: str,
    site: str | None,
    language: tuple[str, ...],
    unique: bool,
    purpose: str | None,
    changed: bool,
    columns: tuple[str, ...],
    markdown: bool,
    no_link_targets: bool,
) -> None:
    """Write the pages out, as far as their owners allow.

    Example: crawler export --format markdown --out pages
    """
    from crawler.api import exporting
    from crawler.cli.interrupts import run_until_signal

    try:
        # A progress line would mix with records that go to the same terminal.
        with PageProgress(quiet=out in (None, "-") and sys.stdout.isatty()) as progress:
            report = run_until_signal(
                partial(
                    exporting.export,
                    out,
                    db=db,
                    format=format,
                    changed=changed,
                    progress=progress,
                    site=site,
                    purpose=cast(Any, purpose),  # the API checks it
                    markdown=markdown,
                    unique=unique,
                    language=language or None,
                    columns=columns or None,
                    link_targets=not no_link_targets,
                )
            )
    except BrokenPipeError:
        return
    _sum_up(report, None if out == "-" else out)
    if not (report.pages or report.removals or report.withheld or report.other_languages):
        where = "" if site is None else f" on {hide_password(site)}"
        say(f"The last run changed no page{where}." if changed else f"The crawl holds no page{where}.")
        say(f"See what it holds with: {command('status', db)}")


def _sum_up(report: "Exported", out: str | None) -> None:
    others = ((report.removals, "removal"), (report.redirects, "redirect"))
    written = ", ".join([count(report.pages, "page"), *(count(number, noun) for number, noun in others if number)])
    say(f"Exported {written}{f' to {out}' if out else ''}, for the purpose {report.purpose}.")
    for number, remark in (
        (report.copies, "marked with duplicate_of"),
        (report.shortened, "without the text that may not be quoted"),
        (report.markdown_withheld, "without Markdown, as the owner asked"),
        (report.continued, "too long for a spreadsheet's cell, and continued in text_2, text_3 and so on"),
        (report.oversized, "over 1 MB, too long for pyarrow 27 and so for Hugging Face datasets: give them Parquet"),
        (report.unconverted, "as plain text, being too complex to find their main content or convert it"),
    ):
        if number:
            say(f"  {number:>7,} {remark}")
    for number, remark in (
        (report.duplicates_left_out, "duplicate"),
        (report.near_duplicates_left_out, "near duplicate"),
    ):
        if number:
            say(f"Left out by --unique: {count(number, remark)}.")
    if report.not_canonical:
        say(f"Left out as duplicates, files or not canonical: {count(report.not_canonical, 'page')}.")
    if report.sitemap_parts:
        say(f"It is an index of {report.sitemap_parts} sitemaps beside it. Publish them all at the root of the site.")
    if report.other_languages:
        say(f"Left out by --language: {count(report.other_languages, 'page')} in another language, or an unknown one.")
    if report.assets_left_out:
        say(f"Left out: {count(report.assets_left_out, 'asset')} that no exported page needs, or may show.")
    say(f"Withheld: {count(report.withheld.total(), 'page')}.")
    for why, number in report.withheld.most_common():
        say(f"  {number:>7,} {why}: {_WHY[why]}")
    advice = " Leave them out with --purpose ai-input or --purpose ai-train." if report.purpose == "search" else ""
    opted_out = report.opted_out_of_ai
    say(f"Opted out of AI use: {opted_out:,} of the exported pages.{advice if opted_out else ''}")
