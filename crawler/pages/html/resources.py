"""The files that a browser loads for a page. It reads the tree as it was parsed, before `prepare`."""

from collections.abc import Iterator
from typing import Literal

from selectolax.lexbor import LexborHTMLParser

from crawler.pages.css import css_references
from crawler.pages.html.elements import Elements
from crawler.pages.html.images import image_references
from crawler.pages.links import rel_words

# What a `style` element or attribute names counts as an image, unless its name shows a style sheet or a font.
ResourceKind = Literal["style", "script", "image", "media", "other"]

_BY_REL: dict[str, ResourceKind] = {
    "stylesheet": "style",
    "modulepreload": "script",
    "apple-touch-icon": "image",
    "apple-touch-icon-precomposed": "image",
    "mask-icon": "image",
    "manifest": "other",
}
_BY_PRELOAD: dict[str, ResourceKind] = {"style": "style", "script": "script", "image": "image", "video": "media"}
# Each selector reads the whole tree, so it comes after the tags that a page must have for it.
_BY_SELECTOR: tuple[tuple[str, str, tuple[str, ...], ResourceKind], ...] = (
    ("script", "script[src]", ("src",), "script"),
    ("body", "body[background], table[background], td[background], th[background]", ("background",), "image"),
    ("svg", "svg image, svg use", ("href", "xlink:href"), "image"),
    ("video audio track embed", "video, audio, video > source, audio > source, track, embed", ("src",), "media"),
    ("video audio", ":is(video, audio, video > source, audio > source)[data-src]", ("data-src",), "media"),
    ("object", "object[data]", ("data",), "media"),
)
_FONTS = (".woff2", ".woff", ".ttf", ".otf", ".eot")


def resource_references(tree: LexborHTMLParser, elements: Elements) -> Iterator[tuple[ResourceKind, str]]:
    """As they are written, and perhaps more than once."""
    for kind, reference in _all_references(tree, elements):
        if reference and reference.strip() and not reference.startswith(("#", "data:")):
            yield kind, reference


def _all_references(tree: LexborHTMLParser, elements: Elements) -> Iterator[tuple[ResourceKind, str | None]]:
    for link in tree.css("link[rel][href]"):
        attributes = link.attributes
        for word in rel_words(attributes["rel"] or ""):
            if word == "preload":
                yield _BY_PRELOAD.get((attributes.get("as") or "").lower(), "other"), attributes["href"]
            elif word in _BY_REL:
                yield _BY_REL[word], attributes["href"]
    for reference in image_references(tree, elements):
        yield "image", reference
    for tags, selector, names, kind in _BY_SELECTOR:
        for node in tree.css(selector) if elements.named(*tags.split()) else ():
            yield from ((kind, node.attributes.get(name)) for name in names)
    for node in tree.css('style, [style*="url(" i], [style*="image-set(" i]'):
        for reference in css_references(node.text_lexbor() if node.tag == "style" else node.attrs.sget("style")):
            name = reference.partition("?")[0].partition("#")[0].lower()
            yield "style" if name.endswith(".css") else "other" if name.endswith(_FONTS) else "image", reference
