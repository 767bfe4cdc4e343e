"""`crawler search` and `crawler cached`."""

import os
import sys
from difflib import get_close_matches
from typing import TYPE_CHECKING

import click

from crawler.cli.output import db_option, json_option, option, print_json, print_text, say, site_option
from crawler.errors import CrawlerError
from crawler.safe_text import printable

if TYPE_CHECKING:
    from crawler.searches.query import Span
    from crawler.searches.results import Result, Results


class _SearchCommand(click.Command):
    """Reads `-word` and `--word` as a part of the query, unless that is one of our options or a slip for one."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = ["--", *(name for parameter in self.get_params(ctx) for name in parameter.opts)]

        def is_query(word: str) -> bool:
            if word.startswith("--"):
                return not get_close_matches(word.partition("=")[0], options, cutoff=0.85)
            return word.startswith("-") and args != ["-h"]

        return super().parse_args(ctx, [f" {word}" if is_query(word) else word for word in args])


@click.command(cls=_SearchCommand)
@click.argument("query", metavar="QUERY...", nargs=-1, required=True, help='Words, "a phrase", -excluded, site:HOST.')
@db_option
@site_option
@option("--language", "CODE", "Only pages in this language, or these: en,pt-BR.", multiple=True)
@option("--limit", "N", "The most results to show.", default=10)
@click.option("--blocked", is_flag=True, help="List URLs that robots.txt blocks, by the words that link to them.")
@json_option
def search(
    query: tuple[str, ...],
    db: str,
    site: str | None,
    language: tuple[str, ...],
    limit: int,
    blocked: bool,
    as_json: bool,
) -> None:
    """Search the pages of a crawl, running or finished.

    Example: crawler search '"tide table" harbour -ferry' --site example.org
    """
    import asyncio

    from crawler import store
    from crawler.searches import results as report

    typed = " ".join(query)

    async def ask() -> "Results":
        async with store.connect(db) as database:
            return await report.search(database, typed, site=site, language=language, limit=limit, blocked=blocked)

    found = asyncio.run(ask())
    if as_json:
        print_json(found.results)
    else:
        print_text("".join(f"{_entry(result)}\n" for result in found.results))
    for remark in report.search_remarks(typed, found, site, blocked, ",".join(language)):
        say(remark)
    if found.more and not as_json:
        say(f"There are more results: raise --limit above {limit}.")


def _entry(result: "Result") -> str:
    if result.title is None:
        return result.url
    lines = [
        _marked(result.title, result.title_highlights, bold=True),
        _styled(result.url, fg="green"),
        _marked(result.snippet or "", result.snippet_highlights, bold=False),
        printable(f"Lacks: {', '.join(result.missing)}") if result.missing else "",
    ]
    return "\n  ".join(filter(None, lines)) + "\n"


def _marked(text: str, spans: "list[Span]", *, bold: bool) -> str:
    parts, done = [], 0
    for start, end in spans:
        parts += [_styled(text[done:start], bold=bold), _styled(text[start:end], bold=True, fg="red")]
        done = end
    return "".join(parts) + _styled(text[done:], bold=bold)


def _styled(text: str, *, bold: bool = False, fg: str | None = None) -> str:
    if not (text and (bold or fg) and sys.stdout.isatty()):
        return printable(text)
    return click.style(printable(text), bold=bold or None, fg=None if os.environ.get("NO_COLOR") else fg)


@click.command
@click.argument("url", metavar="URL", help="A page of the crawl.")
@db_option
def cached(url: str, db: str) -> None:
    """Print the stored copy of a page, or why there is none.

    Example: crawler cached https://example.org/about > about.html
    """
    import asyncio

    from crawler.api import reading

    copy = asyncio.run(reading.cached(url, db=db))
    body = copy.body
    if isinstance(body, str):
        text = printable(body.replace("\r\n", "\n").replace("\r", "\n").replace("\f", "\n"))
        body = (text.removesuffix("\n") + "\n" if sys.stdout.isatty() else text).encode()
    elif sys.stdout.isatty():
        raise CrawlerError(f"The copy is {copy.content_type}, which a terminal cannot show. Add `> FILE` to save it.")
    sys.stdout.buffer.write(body)
    sys.stdout.buffer.flush()
    if sys.stderr.isatty():
        say(f"That was {copy.url} as it was on {copy.fetched_at:%Y-%m-%d at %H:%M} UTC.")
