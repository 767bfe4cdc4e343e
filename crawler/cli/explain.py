"""`crawler status`, `why`, `urls` and `serve`: the commands that show how a crawl stands."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from crawler.cli.output import db_option, json_option, option, print_json, print_lines, say
from crawler.messages.text import command, with_detail

if TYPE_CHECKING:
    from crawler.explain.urls import ListedUrl
    from crawler.explain.why import Story

_SORT_HELP = "attention (hosts in trouble, then the longest queues), name, queued, indexed, delay or waits_for."
_STATES = "queued, indexed, unindexed, redirected, disallowed, skipped, failed or gone."


@click.command
@click.argument("host", metavar="[HOST]", required=False, help="Show this host in full.")
@db_option
@click.option("--all", "every", is_flag=True, help="List every host, not just the first 20.")
@option("--sort", "ORDER", _SORT_HELP, default="attention")
@json_option
def status(host: str | None, db: str, every: bool, sort: str, as_json: bool) -> None:
    """Show how a crawl stands, and each host's pace and robots.txt.

    Example: crawler status --sort delay
    """
    import asyncio

    asyncio.run(_print_status(host, db, every, sort, as_json))


async def _print_status(host: str | None, db: str, every: bool, sort: str, as_json: bool) -> None:
    from crawler.cli.overview import host_lines, summary_lines, table_lines
    from crawler.explain import hosts
    from crawler.explain.status import status
    from crawler.store import connect

    order = hosts.sort_named(sort)
    async with connect(db) as database:
        found = await status(database)
        if host is None and not as_json:
            print_lines(summary_lines(found))
        found.hosts = await hosts.host_page(database, host, sort=order, limit=None if every else hosts.HOSTS_SHOWN)
    if as_json:
        print_json([found])
    else:
        print_lines(table_lines(found, db) if host is None else host_lines(found))


@click.command
@click.argument("url", metavar="URL", help="In any spelling; it need not have been crawled.")
@db_option
@json_option
def why(url: str, db: str, as_json: bool) -> None:
    """Tell what became of a URL, and why.

    Example: crawler why example.org/private/report.html
    """
    import asyncio

    from crawler.api import reading

    story = asyncio.run(reading.why(url, db=db))
    if as_json:
        print_json([story])
    else:
        print_lines(story_lines(story, db))


def story_lines(story: "Story", db: str) -> Iterator[str]:
    from crawler.messages.story import story_parts

    yield story.url
    yield with_detail(f"{story.state}: {story.explanation}", story.detail)
    yield ""
    for label, lines in story_parts(story, db).items():
        for number, line in enumerate(lines):
            yield f"{'' if number else label:<12}{line}"


@click.command
@option("--state", "STATE", _STATES)
@option("--reason", "WORD", "A reason, such as noindex or timeout.")
@db_option
@json_option
def urls(state: str | None, reason: str | None, db: str, as_json: bool) -> None:
    """List the crawl's URLs, with the state and reason of each.

    Example: crawler urls --state disallowed
    """
    import asyncio

    asyncio.run(_print_urls(state, reason, db, as_json))


async def _print_urls(state: str | None, reason: str | None, db: str, as_json: bool) -> None:
    from crawler.explain.urls import url_pages
    from crawler.store import connect

    async with connect(db) as database:
        async for page in url_pages(database, state, reason):
            if not page.total:
                say(f"No URL matches. `{command('status', db)}` counts the outcomes.")
            elif as_json:
                print_json(page.urls)
            else:
                print_lines(map(_line, page.urls))


def _line(url: "ListedUrl") -> str:
    note = f"line {url.line}: {url.rule}" if url.rule else f"to {url.target}" if url.target else url.detail or ""
    return f"{url.state:<10}  {url.reason:<18}  {url.url}  {note}"


@click.command
@db_option
@option("--port", "N", "The port on 127.0.0.1; 0 takes any free one.", type=click.IntRange(0, 65535), default=8080)
def serve(db: str, port: int) -> None:
    """Show a crawl in the browser, running or finished: overview, search, robots.txt tester and audit.

    Example: crawler serve --port 9000
    """
    import asyncio

    from crawler import store
    from crawler.errors import StoreError
    from crawler.web import server

    async def run() -> None:
        try:
            async with store.connect(db):
                remark = "Stop with Ctrl-C."
        except StoreError as error:
            remark = f"{error}\nThe page shows the crawl as soon as it can be read. Stop with Ctrl-C."

        def announce(url: str) -> None:
            click.echo(f"Serving at {url}")
            say(remark)

        await server.serve(db, port, announce)

    asyncio.run(run())
