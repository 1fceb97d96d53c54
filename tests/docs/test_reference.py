import re
import runpy
from pathlib import Path

from pgomics.cli.commands import COMMANDS

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_is_current_and_has_every_function(db):
    page = (DOCS / "functions.md").read_text(encoding="utf-8")
    is_current = page == runpy.run_path(DOCS / "reference.py")["page"]()
    assert is_current, "Run: python docs/reference.py"
    assert set(db._session.signatures) - set(re.findall(r"^### (\w+)", page, re.MULTILINE)) == set()


def test_the_page_on_the_command_line_lists_every_command():
    named = re.findall(r"`([\w-]+)`", (DOCS / "cli.md").read_text(encoding="utf-8"))
    assert set(COMMANDS) - set(named) == set()


def test_links_lead_to_files_and_headings():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
            file, _, anchor = link.partition("#")
            target = page.parent / (file or page.name)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link))
    assert broken == []
