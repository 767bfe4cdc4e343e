"""The real addresses of images. A page that loads them late keeps a placeholder in `src`, for a script to replace."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.pages.css import css_references
from crawler.pages.html.elements import Elements, remove, sibling

_LATE_SOURCE = re.compile(
    r"(?:data|nitro|bv-data)(?:-(?!blur|thumb|placeholder|fallback|error|hover|zoom|lqip|low)[a-z0-9]+)*-src"
    r"|data-(?:original|lazy|lazyload|lazy-load|echo|cfsrc|ezsrc|delayed-url)"
)
_PLACEHOLDER = re.compile(
    r"(?:data:|about:|#|$)|.*/(?:blank|spacer|pixel|placeholder|loading|1x1)[^/]*$", re.IGNORECASE
)
_LATE_BACKGROUNDS = ("data-bg", "data-bg-image", "data-background", "data-background-image", "data-poster")
_IMAGE_NAME = re.compile(r"^(?:https?:)?/[^{]*$|^[^{]*\.(?:png|jpe?g|gif|svg|webp|avif)(?:\?|$)", re.IGNORECASE)
_SRCSET_CANDIDATE = re.compile(r"[\s,]*(\S*[^\s,])(?:,+|[^,]*)")


def fix_lazy_images(root: LexborNode, elements: Elements | None = None) -> None:
    """Gives each image its real `src`. One that a `noscript` repeats is left once."""
    elements = elements or Elements(root)
    for image in elements.by_tag["img"]:
        if source := _real_source(image):
            image.attrs["src"] = source
    for fallback in root.css("noscript > img:only-child") if elements.by_tag["noscript"] else ():
        assert fallback.parent
        for after in (False, True):
            twin = sibling(fallback.parent, after=after)
            if twin and twin.tag == "img" and _is_stand_in(twin.attrs.sget("src"), fallback.attrs.sget("src")):
                remove(twin)
                fallback.parent.unwrap()
                break


def image_references(tree: LexborHTMLParser, elements: Elements) -> Iterator[str | None]:
    """All that a browser might load to show the page's images."""
    for node in tree.css('img, picture > source, video[poster], input[type="image" i], link[rel~="icon" i]'):
        attributes = node.attributes
        yield attributes.get({"video": "poster", "link": "href"}.get(node.tag or "", "src"))
        yield _late_source(attributes)
        yield from _candidates(attributes)
    for link in elements.named("link"):
        yield from _candidates(link.attributes) if "imagesrcset" in link.attrs else ()
    for node in tree.css(", ".join(f"[{name}]" for name in _LATE_BACKGROUNDS)):
        for value in filter(None, map(node.attributes.get, _LATE_BACKGROUNDS)):
            yield from css_references(value) if "url(" in value else filter(_IMAGE_NAME.search, [value])


def _is_stand_in(source: str, real_source: str) -> bool:
    return source == real_source or _PLACEHOLDER.match(source) is not None


def _real_source(image: LexborNode) -> str | None:
    """None if `src` is the best that there is."""
    attributes = image.attributes
    if source := _late_source(attributes):
        return source
    if not _PLACEHOLDER.match((attributes.get("src") or "").strip()):
        return None
    candidates = _candidates(attributes)
    if not candidates and image.parent and image.parent.tag == "picture":
        candidates = [each for node in image.parent.css("source") for each in _candidates(node.attributes)]
    # A srcset usually ends with its largest image.
    return candidates[-1] if candidates else attributes.get("data-url") or attributes.get("data-image")


def _late_source(attributes: dict[str, str | None]) -> str | None:
    for name in ("data-src", *attributes):
        if (value := attributes.get(name)) and _LATE_SOURCE.fullmatch(name) and _is_address(value):
            return value
    return None


def _is_address(value: str) -> bool:
    """Some of these attributes hold a flag, or a template that a script fills in."""
    return ("/" in value or "." in value) and "{" not in value and not value.startswith("data:")


def _candidates(attributes: dict[str, str | None]) -> list[str]:
    srcsets = (value for name, value in attributes.items() if value and name.endswith("srcset"))
    found = (each for srcset in srcsets for each in _SRCSET_CANDIDATE.findall(srcset.rstrip(", \t\n\f\r")))
    return [each for each in found if not each.startswith("data:")]
