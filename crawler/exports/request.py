"""What is asked of an export, checked before any work is done, and what the export reports."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypedDict, cast, get_args

from msgspec import Struct, field

from crawler.errors import UsageError
from crawler.exports import FORMATS, ExportFormat
from crawler.model.pages import Purpose
from crawler.output.page import Page
from crawler.output.spellings import typed_site
from crawler.pages.languages import typed_language
from crawler.urls import hide_password

FIELDS = Page.__struct_fields__
FRONT_MATTER = (
    *("url", "title", "description", "language", "author", "published", "modified", "content_type", "fetched_at"),
    *("canonical", "duplicate_of", "change", "directives", "usage", "structured", "fields"),
)


class ExportOptions(TypedDict, total=False):
    """As on the command line. `language` and `columns` are a list, or text with commas."""

    site: str | None
    purpose: Purpose | None
    markdown: bool
    unique: bool
    language: str | Iterable[str] | None
    columns: str | Iterable[str] | None
    link_targets: bool


class ExportRequest(Struct, frozen=True, kw_only=True):
    format: ExportFormat
    site: str | None  # as `typed_site` gives it
    purpose: Purpose | None  # None: that of the crawl
    changed: bool
    unique: bool
    languages: tuple[str, ...]  # standard tags; empty for all
    columns: tuple[str, ...]  # the fields that are written, in order
    filled: frozenset[str]  # the fields that are worked out. `markdown` can be a column that stays empty
    link_targets: bool


class Exported(Struct):
    purpose: Purpose
    pages: int = 0
    copies: int = 0  # pages with a `duplicate_of`
    opted_out_of_ai: int = 0  # pages whose owner said no to ai-input or ai-train
    removals: int = 0
    redirects: int = 0
    withheld: Counter[str] = field(default_factory=Counter)  # pages that were left out, by reason
    markdown_withheld: int = 0  # pages that were written without their Markdown
    shortened: int = 0  # pages whose text lacks what may not be quoted, for the purpose ai-input
    continued: int = 0  # CSV rows whose text goes on in further columns, to fit a spreadsheet
    unconverted: int = 0  # pages whose plain text stands in for their content or Markdown, which went past a limit
    assets_left_out: int = 0  # of a WARC, because none of its pages needs them
    oversized: int = 0  # lines of JSON that are too long for some loaders
    duplicates_left_out: int = 0  # by `unique`
    near_duplicates_left_out: int = 0
    not_canonical: int = 0  # pages that a sitemap left out
    sitemap_parts: int = 0  # files beside the index, if one sitemap could not hold all pages
    other_languages: int = 0  # pages that `language` left out


def format_for(out: Path | None) -> str:
    ending = Path(out.name.lower().removesuffix(".gz")).suffix if out else ""
    return next((name for name, format in FORMATS.items() if format.ending == ending), "jsonl")


def checked_request(format_name: str, changed: bool, options: ExportOptions) -> ExportRequest:
    if unknown := options.keys() - ExportOptions.__annotations__.keys():
        known = ", ".join(ExportOptions.__annotations__)
        raise UsageError(f"An export has no option {min(unknown)}. Its options are db, changed, {known}.")
    format = FORMATS[_one_of(list(FORMATS), format_name, "format")]
    site, purpose, unique = options.get("site"), options.get("purpose"), options.get("unique", False)
    if unique and changed:
        raise UsageError(
            "--unique cannot be used with --changed: a change to one page can make another, unchanged page a duplicate "
            "or an original. Export all pages with --unique, or use `duplicate_of` in the changes."
        )
    columns, has_markdown = _columns(format, changed, options)
    link_targets = options.get("link_targets", True)
    if not (link_targets or has_markdown):
        raise UsageError("--no-link-targets changes only Markdown. Add --markdown, or use --format markdown.")
    return ExportRequest(
        format=format,
        site=None if site is None else typed_site(site),
        purpose=None if purpose is None else cast(Purpose, _one_of(get_args(Purpose), purpose, "purpose")),
        changed=changed,
        unique=unique,
        languages=tuple(map(typed_language, _words(options.get("language"), "language"))),
        columns=columns,
        filled=frozenset(columns) | {"markdown"} if has_markdown else frozenset(columns) - {"markdown"},
        link_targets=link_targets,
    )


def _columns(format: ExportFormat, changed: bool, options: ExportOptions) -> tuple[tuple[str, ...], bool]:
    """The columns, and whether pages get their Markdown."""
    names, markdown = _words(options.get("columns"), "columns"), options.get("markdown", False)
    if format.shows == "url":
        if names or markdown or changed:
            raise UsageError("A sitemap lists the URLs of all pages. Leave out --columns, --markdown and --changed.")
        return ("url", "canonical", "duplicate_of"), False
    if format.shows == "body":
        if names or markdown:
            option = "--columns chooses" if names else "--markdown adds to"
            raise UsageError(f"{option} the fields of a record, and a WARC has no place for them. Leave it out.")
        return (), False
    is_folder = format.shows == "markdown"
    choices = FRONT_MATTER if is_folder else FIELDS
    if not names:
        return choices, markdown or is_folder
    # Any other name may be one of the crawl's own fields, which `Columns` checks.
    columns = [
        _one_of(choices, name, "front matter field" if is_folder else "column")
        if is_folder or name.lower().replace("-", "_") in choices
        else name
        for name in names
    ]
    if is_folder:
        return tuple(dict.fromkeys(["url", *columns])), True  # a later export knows its own files by their URL
    # A removal is nothing but these two.
    columns += ["url", "change"] * changed + ["markdown"] * markdown
    return tuple(dict.fromkeys(columns)), "markdown" in columns


def _words(given: str | Iterable[str] | None, option: str) -> list[str]:
    if given is None:
        return []
    words = " ".join([given] if isinstance(given, str) else given).replace(",", " ").split()
    if not words:
        raise UsageError(f"--{option} is empty. Name at least one, or leave the option out.")
    return words


def _one_of(choices: Sequence[str], given: str, what: str) -> str:
    for choice in choices:
        if choice.replace("_", "-") == given.lower().replace("_", "-"):
            return choice
    raise UsageError(f"There is no {what} {hide_password(given)!r}. Choose one of {', '.join(choices)}.")
