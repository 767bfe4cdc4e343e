"""`crawler crawl`: its options and seeds, its signals and its exit status."""

import gc
import os
import signal
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crawler.cli.output import INTERRUPTED, db_option, field_option, option, say

if TYPE_CHECKING:
    from crawler.engine.records import CrawlRequest, Summary
    from crawler.seeds import Seed


@click.command
@click.argument("urls", metavar="[URL]...", nargs=-1, help="Seeds: URLs or bare domains.")
@option("--seeds", "FILE", "A list, CSV or TSV of seeds; - reads stdin.")
@db_option
@option("--agent", "NAME", "A profile of the config file, or else the product token.")
@option("--config", "FILE", "A TOML file of agent profiles.", type=Path)
@option("--delay", "S", "Seconds between requests to a host. [default: 1]")
@option("--per-host", "N", "Requests at a time to a host of your own. [default: 1]", type=int)
@option("--wait", "S", "The longest back-off that holds the run open. [default: 60]")
@option("--scope", "prefix|host|domain|any", "How far from the seeds. [default: host]")
@option("--include", "GLOB", "Follow only links that match. Repeatable.", multiple=True)
@option("--exclude", "GLOB", "Skip URLs that match. Repeatable.", multiple=True)
@option("--not-a-trap", "GLOB", "Never take these URLs for a trap. Repeatable.", multiple=True)
@option("--max-pages", "N", "Stop this run after N pages.", type=int)
@option("--max-pages-per-host", "N", "Fetch at most N pages of each host.", type=int)
@option("--max-depth", "N", "Follow at most N links from a seed.", type=int)
@option("--max-time", "S", "Stop this run after S seconds, or 30m or 2h.")
@field_option
@option("--workers", "N", "Processes that parse pages. [default: by the cores]", type=int)
@click.option("--render/--no-render", default=None, help="Run the scripts of pages that need it, in a browser.")
@click.option(
    "--check-links/--no-check-links",
    default=None,
    help="Also ask for outside links, images, styles and scripts, for the audit.",
)
@click.option("--retry-failed", is_flag=True, help="Queue the failed URLs again.")
@click.option("--refresh", is_flag=True, help="Revisit the pages that are due.")
@option("--older-than", "AGE", "With --refresh: revisit by age, like 0s, 12h or 7d.")
def crawl(
    urls: tuple[str, ...],
    seeds: str | None,
    db: str,
    agent: str | None,
    config: Path | None,
    field: tuple[str, ...],
    retry_failed: bool,
    refresh: bool,
    older_than: str | None,
    **options: Any,
) -> None:
    """Start a crawl, or carry one on.

    Example: crawler crawl https://example.org/ --max-pages 100
    """
    gc.disable()  # imports make only what stays
    context = click.get_current_context()
    context.call_on_close(gc.enable)
    from crawler.model.pages import PAGE_READER
    from crawler.workers.spawning import started_ahead

    context.with_resource(started_ahead(PAGE_READER))

    from crawler.config import parse_duration
    from crawler.config.fields import typed_fields
    from crawler.engine.records import CrawlRequest

    options |= {name: _globs(options[name]) for name in ("include", "exclude", "not_a_trap")}
    age_s = None if older_than is None else parse_duration(older_than)
    request = CrawlRequest(_seeds_from(urls, seeds), db, agent, config, options, retry_failed, refresh, age_s)
    request.fields = typed_fields(field)
    sys.exit(_run_in_terminal(request))


def _globs(given: Sequence[str]) -> list[str] | None:
    """`--exclude ''` clears the remembered patterns."""
    return [glob for glob in given if glob] if given else None


def _seeds_from(urls: Sequence[str], file: str | None) -> "Iterable[Seed]":
    from crawler.seeds import read_seeds, typed_seeds

    typed = list(typed_seeds(urls))
    if file is None:
        return typed
    name = "stdin" if file == "-" else file
    return chain(typed, read_seeds(file, lambda line, problem: say(f"{name}, line {line}: {problem}")))


def _import_aiohttp() -> None:
    """On import it reads all certificate authorities twice, for TLS contexts that a crawl never uses."""
    before, os.environ["SSL_CERT_FILE"] = os.environ.get("SSL_CERT_FILE"), os.devnull
    try:
        import_module("aiohttp")
    finally:
        if before is None:
            del os.environ["SSL_CERT_FILE"]
        else:
            os.environ["SSL_CERT_FILE"] = before


def _run_in_terminal(request: "CrawlRequest") -> int:
    _import_aiohttp()
    import logging

    import uvloop

    from crawler.cli.closing import closing_lines
    from crawler.engine.run import Interrupted

    # aiohttp logs a site's malformed cookie or unclean TLS shutdown, which the user can do nothing about.
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)
    gc.freeze()  # or every garbage collection would scan the imported modules
    gc.enable()
    try:
        summary = uvloop.run(_run(request))
    except Interrupted:
        say("Interrupted. Run the same command again to carry on.")
        return INTERRUPTED
    gc.freeze()  # or the last collection, at exit, would scan all that the crawl built
    for line in closing_lines(summary, str(request.db)):
        say(line)
    if summary.stopped_by == "interrupt":
        return INTERRUPTED
    return 0 if summary.holds_a_page else 1


async def _run(request: "CrawlRequest") -> "Summary":
    import asyncio

    from crawler.cli.progress import Narrator
    from crawler.engine.run import run

    stop, narrator = asyncio.Event(), Narrator()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    try:
        return await run(request, narrator, stop)
    finally:
        narrator.close()
