"""Writes functions.md from the SQL files and the driver's docstrings: python docs/reference.py"""

import re
from pathlib import Path

import pgomics
from pgomics.cli.options import argument_help

DOCS = Path(__file__).parent
DECLARATION = re.compile(
    r"^CREATE OR REPLACE (?:FUNCTION|PROCEDURE) (omics\.(\w+)\(.*?)\s+LANGUAGE", re.S | re.M
)
COMMENT = re.compile(r"^COMMENT ON (\w+) omics\.(\w+) IS\s+'((?:[^']|'')*)';", re.M)
INTRODUCTION = """# Function reference

Every public function and view of the schema `omics`. [Python](python.md) and the
[command line](cli.md) take the same arguments. `owner` says whose object is meant, if several
of one name are shared with you. `python docs/reference.py` writes this page.
"""


def entry(name, comment, declaration):
    lines = [f"### {name}", ""]
    if declaration:
        lines += ["```sql", declaration, "```", ""]
    lines += [("" if declaration else "A view. ") + comment.replace("''", "'"), ""]
    helps = {}
    for handle in (pgomics.Connection, pgomics.Dataset):
        if callable(method := getattr(handle, name, None)):
            helps |= argument_help(method)
    helps.pop("owner", None)
    rows = [(argument, text.replace("|", "\\|")) for argument, text in helps.items()]
    if declaration and rows:
        lines += ["| Argument | Meaning |", "|---|---|"]
        lines += [*(f"| `{argument}` | {text} |" for argument, text in rows), ""]
    return lines


def page():
    lines = [INTRODUCTION]
    for script in sorted((DOCS.parent / "sql").glob("*.sql")):
        text = script.read_text(encoding="utf-8")
        declarations = {name: declared for declared, name in DECLARATION.findall(text)}
        if comments := COMMENT.findall(text):
            topic = script.stem.partition("_")[2].replace("_", " ")
            lines += [f"## {topic.upper() if topic in ('pca', 'svd') else topic.capitalize()}", ""]
        for kind, name, comment in comments:
            lines += entry(name, comment, None if kind == "VIEW" else declarations[name])
    return "\n".join(lines)


if __name__ == "__main__":
    (DOCS / "functions.md").write_text(page(), encoding="utf-8")
