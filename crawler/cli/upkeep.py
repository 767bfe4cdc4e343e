"""The commands that change a stored crawl without crawling."""

import click

from crawler.cli.output import db_option, option, say
from crawler.messages.text import DEFAULT_DB, command, count


@click.command
@click.argument("url", metavar="URL_OR_PREFIX", help="Covers the URL and what is below it. End any prefix with *.")
@db_option
def forget(url: str, db: str) -> None:
    """Erase pages for good, and never fetch them again.

    This cannot be undone. It works during a crawl too.

    Example: crawler forget https://example.org/people/ada
    """
    import asyncio

    from crawler.api import upkeep
    from crawler.output.spellings import requested

    removed = asyncio.run(upkeep.forget(url, db=db))
    first, *others = requested(url)
    if not first.exact:
        covered = f"any URL that starts with {first.start}"
    else:
        covered = first.start + (" or anything below it" if others else "")
    say(f"Erased {count(removed, 'stored page')}." if removed else "No stored page matched, so nothing was erased.")
    say(f"This crawl will not fetch {covered}.")


@click.command
@click.argument("to", metavar="TO", help="The postgresql:// URL of a database with no crawl.")
@option("--db", "FILE", "The SQLite file. It stays as it is.", default=DEFAULT_DB)
def move(to: str, db: str) -> None:
    """Copy a crawl into PostgreSQL, for many machines to carry on.

    Example: crawler move postgresql://crawler@db.example.org/crawl --db crawl.db
    """
    import asyncio

    from crawler.store import moving

    moved = asyncio.run(moving.move(db, to, say))
    say(f"Copied {count(moved.urls, 'URL')} and {count(moved.pages, 'stored page')}. {db} is no longer needed.")
    say(f"Carry on, on any number of machines, with: {command('crawl', to)}")
