"""Reads all that a page points at, and the places in it that can be pointed at. Only link checks and audits need it."""

import re
from collections.abc import Iterable
from itertools import islice
from urllib.parse import unquote

import xxhash

from crawler import codings, urls
from crawler.model.checks import References
from crawler.model.pages import NO_LIMIT, Download
from crawler.pages.html.page_links import MAX_LINKS, UNFOLLOWED, distinct_urls
from crawler.pages.html.parse import parse_html
from crawler.pages.html.resources import resource_references
from crawler.pages.links import Resolver, rel_words

MARK_BYTES = 8
_RELATED = frozenset({"alternate", "search", "license", "author", "help", "amphtml", "index", "contents", "up"})
_LONGEST_WORD = 500
# It also takes http and https with a letter lost or doubled.
_MEANT_FOR_THE_WEB = re.compile(r"(?:(?:h+t+p+|t+p+|h+t+)s*:)?//|https?:", re.IGNORECASE)
_ON_THE_AUTHORS_DISK = re.compile(r"file:///|[a-z]:[\\/]", re.IGNORECASE)
_PREVIEWS = 'meta[property="og:image" i], meta[name="twitter:image" i]'


def read_references(download: Download, *, all_nofollow: bool = False) -> References:
    """`all_nofollow` is for a page that says nofollow, whose links are stored nowhere else."""
    parsed = parse_html(codings.decode(download.body, download.coding, NO_LIMIT), download.headers)
    tree, base = parsed.tree, parsed.tree.css_first("base[href]")
    resolver = Resolver(
        (base and urls.normalize(base.attrs.sget("href"), download.url)) or download.url, parsed.encoding
    )
    resources = [reference for _, reference in resource_references(tree, parsed.elements)]
    found = References(distinct_urls(resources, resolver), malformed_resources=_malformed(resources, resolver))

    nofollow, written = [], []
    fragments: dict[tuple[str, str], None] = {}
    for link in tree.css("a[href], area[href]"):
        attributes = link.attributes
        reference, _, fragment = (attributes.get("href") or "").strip().partition("#")
        if all_nofollow or not UNFOLLOWED.isdisjoint(rel_words(attributes.get("rel") or "")):
            nofollow.append(reference)
        written.append(reference)
        if fragment := _place_named(fragment):
            fragments[reference, fragment] = None
    # Only a form that says so is surely a GET: scripts send the others as they please.
    nofollow += (form.attrs.sget("action").strip() for form in tree.css('form[action][method="get" i]'))
    found.nofollow = distinct_urls(filter(None, nofollow), resolver)
    for reference, fragment in islice(fragments, MAX_LINKS):
        if url := resolver.resolve(reference) if reference else resolver.base:
            found.fragments.append((url, fragment))

    related = [meta.attributes.get("content") for meta in tree.css(_PREVIEWS)]
    for link in tree.css("link[rel][href]")[:MAX_LINKS]:
        attributes = link.attributes
        words, code = rel_words(attributes["rel"] or ""), (attributes.get("hreflang") or "").strip()
        if "canonical" in words:
            written.append(attributes["href"] or "")
        if "alternate" in words and code and (url := resolver.resolve(attributes["href"] or "")):
            found.hreflang.append((code[:_LONGEST_WORD], url))
        elif not _RELATED.isdisjoint(words):
            related.append(attributes["href"])
    found.related = distinct_urls(related, resolver)
    found.malformed = _malformed(filter(None, written + related), resolver)

    names = {node.id for node in tree.css("[id]")} | {node.attributes["name"] for node in tree.css("a[name]")}
    found.anchors = b"".join(sorted(map(anchor_mark, filter(None, names))))
    return found


def read_stored(job: tuple[Download, bool]) -> References:
    """For a worker."""
    return read_references(job[0], all_nofollow=job[1])


def anchor_mark(name: str) -> bytes:
    """A hash, since an anchor often repeats a heading, which a noindex page must not leave on the disk."""
    return xxhash.xxh3_64_digest(name.encode(errors="replace"))


def marks_for(fragment: str) -> set[bytes]:
    """The anchors that satisfy it. Code hosts put a prefix before the ids in a user's text, and a script undoes it."""
    return set(map(anchor_mark, (fragment, unquote(fragment), f"user-content-{unquote(fragment)}")))


def _malformed(references: Iterable[str], resolver: Resolver) -> list[str]:
    malformed = (
        reference[:_LONGEST_WORD]
        for reference in map(str.strip, dict.fromkeys(references))
        if _ON_THE_AUTHORS_DISK.match(reference)
        or (_MEANT_FOR_THE_WEB.match(reference) and "@" not in reference and not resolver.resolve(reference))
    )
    return list(dict.fromkeys(islice(malformed, MAX_LINKS)))


def _place_named(fragment: str) -> str:
    """Empty for the top of the page, a text directive, and a script's route or parameters."""
    fragment = fragment.partition(":~:")[0]
    is_for_a_script = fragment.startswith(("/", "!", "?")) or "=" in fragment[1:-1] or len(fragment) > _LONGEST_WORD
    return "" if is_for_a_script or fragment.lower() == "top" else fragment
