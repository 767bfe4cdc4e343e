"""`crawler get`: one page, on standard output."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from crawler.cli.output import field_option, option, print_json, print_text, say
from crawler.errors import CrawlerError, UsageError
from crawler.safe_text import without_controls
from crawler.urls import hide_password

if TYPE_CHECKING:
    from crawler.output.crawled import CrawledPage

_FORMATS = ("markdown", "text", "json")


@click.command
@click.argument("url", metavar="URL", help="A URL or a bare domain.")
@option("--format", "markdown|text|json", "[default: markdown, or json with --field]")
@field_option
@click.option("--render/--no-render", default=None, help="Run its scripts in a browser, if it needs that.")
@option("--agent", "NAME", "A profile of the config file, or else the product token.")
@option("--config", "FILE", "A TOML file of agent profiles.", type=Path)
def get(
    url: str, format: str | None, field: tuple[str, ...], render: bool | None, agent: str | None, config: Path | None
) -> None:
    """Print one page's main content, or its record. No database is made.

    Example: crawler get https://example.org/ --format json --field heading=h1
    """
    import asyncio
    import logging

    from crawler.api import getting
    from crawler.api.options import CrawlOptions
    from crawler.config.fields import typed_fields

    chosen = (format or ("json" if field else "markdown")).lower()
    if chosen not in _FORMATS:
        raise UsageError(
            f"There is no format {hide_password(format or chosen)!r}. Choose one of {', '.join(_FORMATS)}."
        )
    if field and chosen != "json":
        raise UsageError(f"Fields are part of a record, and --format {chosen} has none. Use --format json.")
    options = CrawlOptions(fields=typed_fields(field))
    if render is not None:
        options["render"] = render
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)  # the user can do nothing about a malformed cookie
    page = asyncio.run(getting.get(url, agent=agent, config=config, **options))
    if page.needs_javascript and not page.rendered:
        advice = f"{page.url} is an empty shell that needs JavaScript. Add --render."
        if chosen != "json":
            raise CrawlerError(advice)
        say(advice)
    if chosen == "json":
        _print_record(page)
    else:
        _print_content(page, chosen)


def _print_record(page: "CrawledPage") -> None:
    from crawler.output.page import Page

    print_json([{name: getattr(page, name) for name in Page.__struct_fields__} | {"fields": page.fields or None}])
    for name, value in page.fields.items():
        if value is None:
            say(f"The field {name} matched nothing.")


def _print_content(page: "CrawledPage", format: str) -> None:
    is_limited = page.markdown is None and (page.directives.nosnippet or page.directives.max_snippet is not None)
    text = page.content if format == "text" or page.markdown is None else page.markdown
    if not (text.strip() and page.text.strip()):
        if is_limited:
            raise CrawlerError(f"{page.url}: its owner withholds its text from snippets, and so from ai-input.")
        hint = " If scripts make its content, add --render." if page.css("script") and not page.rendered else ""
        raise CrawlerError(f"{page.url} has no text.{hint}")
    print_text(without_controls(text).rstrip("\n") + "\n")
    if is_limited:
        say("This is only as much as the page's max-snippet allows, as plain text.")
