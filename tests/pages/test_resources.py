import random

import pytest
from selectolax.lexbor import LexborHTMLParser

from crawler.pages.css import css_references
from crawler.pages.html.elements import Elements
from crawler.pages.html.resources import resource_references


@pytest.mark.parametrize(
    ("css", "expected"),
    [
        ("a{background:URL( a.png )} b{src:url('b c.woff'),url(\"d).ttf\")}", ["a.png", "b c.woff", "d).ttf"]),
        ("@import 'a.css' print; @import\"b.css\"; @import url(c.css);", ["a.css", "b.css", "c.css"]),
        ("/* url(a.png) */ a{content:'url(b.png)'} /* url(c.png)", []),
        ("@namespace url(http://www.w3.org/1999/xhtml); a{fill:url(#p);mask:url(data:,x);b:my-url(c)}", []),
        (r"a{b:url(a\(1\).png) url('\e9 .png')}", ["a(1).png", "é.png"]),
    ],
)
def test_css_names(css, expected):
    assert list(css_references(css)) == expected


def test_any_css_is_read():
    rng = random.Random(1)
    pieces = ["url(", ")", "'", '"', "\\", "/*", "*/", "@import", "\n", " ", "a", "d800", "0"]
    for _ in range(500):
        for reference in css_references("".join(rng.choices(pieces, k=12))):
            reference.encode()


def test_a_page_names_its_files():
    tree = LexborHTMLParser(
        """<link rel="alternate Stylesheet" href=a.css><link rel=preload as=font href=f.woff2><link rel=next href=2>
        <style>@import "b.css"; p{background:url(p.png)}</style><script src=s.js></script><script src=""></script>
        <img src=i.png srcset="i2.png 2x"><img src="data:,"><p style="background:url(q.png)">
        <video src=v.mp4><track src=t.vtt></video><svg><use href="icons.svg#x"/><use href="#y"/></svg>"""
    )
    assert set(resource_references(tree, Elements(tree.root))) == {
        *(("style", name) for name in ("a.css", "b.css")),
        *(("image", name) for name in ("p.png", "i.png", "i2.png", "q.png", "icons.svg#x")),
        *(("media", name) for name in ("v.mp4", "t.vtt")),
        ("script", "s.js"),
        ("other", "f.woff2"),
    }
