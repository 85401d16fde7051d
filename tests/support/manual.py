"""The pages of the manual, and their blocks of code."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def title(page):
    return page.relative_to(ROOT).as_posix()


def text(*pages):
    return "\n".join(page.read_text(encoding="utf-8") for page in pages)


def prose(page):
    return _BLOCK.sub("", text(page))


def examples(page):
    """Return the language and code of each block, but for those that show output."""
    return [block for block in _BLOCK.findall(text(page)) if block[0] != "text"]


def unnamed(names, within):
    """Return the names that this text does not show as code."""
    words = set(re.findall(r"[\w-]+(?:\.\w+)?", " ".join(re.findall(r"`([^`\n]+)`", within))))
    return set(names) - words - {part for word in words for part in word.split(".")}
