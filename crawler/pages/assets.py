"""What `keep_assets` fetches for a page, and in turn for its style sheets, scripts and drawings."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser

from crawler.model.pages import Download
from crawler.pages import media
from crawler.pages.css import css_references
from crawler.pages.decoding import decode_text
from crawler.pages.document import Document
from crawler.pages.html.elements import Elements
from crawler.pages.html.page_links import distinct_urls, embedded_documents
from crawler.pages.html.parse import parse_html
from crawler.pages.html.resources import ResourceKind, resource_references
from crawler.pages.links import Resolver, header_resources
from crawler.pages.scripts import bundled_references, import_map, module_references

References = list[tuple[ResourceKind, str]]

_SHOWN = ("image", "media")
_NOT_SHOWN = (".css", ".js", ".mjs", ".wasm", ".json", ".woff2", ".woff", ".ttf", ".otf", ".eot")
_TYPE_NOT_SHOWN = re.compile(r"^text/css$|font|(?:script|json|wasm|pdf)$")


def page_references(tree: LexborHTMLParser, elements: Elements) -> References:
    """Before the tree is prepared. An embedded document is left out: it is a link, and so bound by the scope."""
    documents = {reference for _, reference in embedded_documents(elements)}
    found = [each for each in resource_references(tree, elements) if each[0] != "media" or each[1] not in documents]
    mapped = [entry for node in tree.css('script[type="importmap" i]') for entry in import_map(node.text_lexbor())]
    folders = {name: address for name, address in mapped if name.endswith("/")}
    found += [("script", address) for name, address in mapped if name not in folders]
    for node in tree.css('script:not([src]):is([type="module" i], [type*="javascript" i], :not([type]))'):
        found += map(_by_name, module_references(node.text_lexbor(), folders))
    return found


def add_resources(document: Document, references: References, resolver: Resolver, download: Download) -> None:
    document.resources = distinct_urls((each for kind, each in references if kind not in _SHOWN), resolver)
    document.images = distinct_urls((each for kind, each in references if kind in _SHOWN), resolver)
    for url in header_resources(download.headers, download.url):
        (document.images if _by_name(url)[0] in _SHOWN else document.resources).append(url)


def read_file(download: Download, content_type: str) -> Document:
    """A file that is kept has no text and no links, but may need other files."""
    document = Document()
    add_resources(document, list(_file_references(download, content_type)), Resolver(download.url), download)
    return document


def _file_references(download: Download, content_type: str) -> Iterator[tuple[ResourceKind, str]]:
    if content_type == "image/svg+xml":
        parsed = parse_html(download.body, download.headers)
        yield from resource_references(parsed.tree, parsed.elements)
    elif (language := media.code_language(content_type, download.url)) == "css":
        yield from map(_by_name, css_references(decode_text(download.body, download.headers)))
    elif language == "js":
        script = decode_text(download.body, download.headers)
        yield from map(_by_name, module_references(script))
        yield from map(_by_name, bundled_references(script, download.url))


def is_shown(content_type: str, url: str) -> bool:
    """Whether a fetched file counts as an image or as media. Servers often send those with a type that says nothing."""
    if content_type.startswith(("image/", "video/", "audio/")):
        return True
    return not (_TYPE_NOT_SHOWN.search(content_type) or _by_name(url)[0] == "other")


def _by_name(reference: str) -> tuple[ResourceKind, str]:
    """In doubt it is an image, which an owner may withhold."""
    name = reference.partition("?")[0].partition("#")[0].lower()
    return "other" if name.endswith(_NOT_SHOWN) else "image", reference
