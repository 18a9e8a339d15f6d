"""The manual's pages, taken apart into commands, links and headings."""

import re
import shlex

from bench import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def commands_in(page):
    """The words of each simple command in the page's sh blocks, in order."""
    for language, block in _BLOCK.findall(page.read_text()):
        for line in block.replace("\\\n", " ").splitlines() if language == "sh" else ():
            words = shlex.split(line, comments=True)
            while "&&" in words:
                yield words[: words.index("&&")]
                del words[: words.index("&&") + 1]
            if words:
                yield words


def links_in(page):
    """The file and the anchor of each relative link."""
    prose = re.sub(r"`[^`\n]*`", "", _prose(page))
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)$", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def _prose(page):
    return _BLOCK.sub("", page.read_text())
