"""The `crawler` command. Each command imports what it needs only when it runs, so that all of them start quickly."""

import sys
from typing import Any

import click

from crawler.cli import audit, crawl, explain, export, get, key, reprocess, robots, search, upkeep
from crawler.cli.output import INTERRUPTED, say
from crawler.errors import CrawlerError, UsageError
from crawler.urls import hide_password
from crawler.version import VERSION


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of their use, not of the alphabet

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.ClickException as error:
            vars(error)["message"] = _without_passwords(error.message)  # click's types call it final
            raise
        except KeyboardInterrupt:  # click would exit with 1
            sys.exit(INTERRUPTED)


def _without_passwords(message: str) -> str:
    """A usage error quotes the arguments that it could not parse, as they are or with escapes."""
    for argument in sorted(sys.argv[1:], key=len, reverse=True):  # one may be part of another
        for value in argument, argument.partition("=")[2]:
            hidden = hide_password(value)
            message = message.replace(repr(value), repr(hidden)).replace(value, hidden)
    return message


@click.group(
    cls=_Commands,
    commands=[
        *(crawl.crawl, get.get, explain.status, search.search, search.cached, export.export, upkeep.forget),
        *(explain.why, explain.urls, robots.robots, audit.audit, explain.serve, upkeep.move, reprocess.reprocess),
        key.key,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, message="polite-crawler %(version)s", help="Show the version.")
def app() -> None:
    """A fast, resumable web crawler that obeys what site owners ask. Start with: crawler crawl https://example.org/"""


def main() -> None:
    try:
        app(prog_name="crawler")
    except CrawlerError as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
