"""The manual describes today's product."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import crawler
from crawler.cli import app
from crawler.model.states import Reason
from tests.support.web import page

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(path.read_text() for path in PAGES)


def test_every_command_and_option_has_help_and_is_in_the_manual():
    for name, command in app.commands.items():
        assert f"crawler {name}" in command.help and f"crawler {name}" in MANUAL
        for option in (word for parameter in command.params for word in parameter.opts if word.startswith("--")):
            assert option in MANUAL, f"crawler {name} {option}"


def test_every_reason_is_in_the_manual():
    assert [reason for reason in Reason if f"`{reason}`" not in MANUAL] == []


def test_every_public_name_is_itself_and_not_a_module():
    assert [name for name in crawler.__all__ if not callable(getattr(crawler, name))] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        file = path.parent / target if target else path
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_design_names_files_that_exist():
    files = re.findall(r"`(?:crawler/)?([\w/]+/\w+\.(?:py|sql))`", (ROOT / "docs/design.md").read_text())
    assert files and [file for file in files if not (ROOT / "crawler" / file).exists()] == []


def test_the_python_example_runs(web, crawl):
    site = web.site({"/": page(title="Museum", text="Our opening hours")})
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)[1]
    program = crawl.write("example.py", example.replace("https://example.org/", site.url()))
    done = subprocess.run([sys.executable, program], cwd=crawl.folder, capture_output=True, text=True, timeout=60)
    assert done.stdout.splitlines() == [f"{site.url()} Museum 17", f"{site.url()} Our opening hours"], done.stderr
