"""`crawler reprocess`: its options, its progress and its summary."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from crawler.cli.output import PageProgress, db_option, field_option, option, say
from crawler.messages.text import command, count

if TYPE_CHECKING:
    from crawler.engine.reprocess import Reprocessed


@click.command
@db_option
@option("--config", "FILE", "A TOML file of agent profiles. [default: the crawl's]", type=Path)
@option("--workers", "N", "Processes that parse pages. [default: by the cores]", type=int)
@field_option
def reprocess(db: str, config: Path | None, workers: int | None, field: tuple[str, ...]) -> None:
    """Read the stored pages again, with today's code and settings.

    It makes no request. After an interruption, the same command carries on.

    Example: crawler reprocess && crawler export --changed
    """
    import asyncio

    from crawler.api import upkeep
    from crawler.config.fields import typed_fields

    progress, has_begun = PageProgress(), False

    def show(done: int, total: int) -> None:
        nonlocal has_begun
        if not has_begun:
            pages, has_begun = count(total, "page"), True
            say(f"Carrying on after {done:,} of {pages}." if done else f"Reading {pages}.")
        progress(done, total)

    try:
        with progress:
            result = asyncio.run(
                upkeep.reprocess(db=db, config=config, workers=workers, fields=typed_fields(field), progress=show)
            )
    except KeyboardInterrupt:
        say("Interrupted. Run the same command again to carry on.")
        raise
    for line in _summary_lines(result, db):
        say(line)


def _summary_lines(result: "Reprocessed", db: str) -> Iterator[str]:
    yield f"Reprocessed {count(result.total, 'page')}."
    outcomes = [
        (result.changed, "changed"),
        (result.unchanged, "unchanged"),
        *((pages, f"removed: {reason.explanation}") for reason, pages in result.removed.items()),
        (result.no_body, "kept as they were: no body is stored, since their owner said noarchive"),
        (result.unreadable, "kept as they were: today's code and settings do not read them"),
    ]
    yield from (f"{pages:>11,} {what}" for pages, what in outcomes if pages)
    for name, pages in result.fields.items():
        yield f"The field {name} matched on {count(pages, 'page') if pages else 'no page'}."
    if result.queued:
        yield f"Queued {count(result.queued, 'new URL')}. Fetch with: {command('crawl', db)}"
    if result.changed or result.removed:
        yield f"Get the changes with: {command('export --changed', db)}"
