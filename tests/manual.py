"""The manual's pages, and the blocks of code in them."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


class Block(NamedTuple):
    file: str | None  # where the page says to save it
    language: str
    text: str

    @property
    def needs_what_we_lack(self):
        return self.text.startswith("# Needs ")

    def commands(self):
        """Each as its words. Within double quotes a shell would expand `$5`, and shlex keeps `\\$` whole."""
        for line in self.text.replace("\\\n", " ").splitlines():
            if words := shlex.split(line, comments=True):
                assert not re.search(r"(?<!\\)\$", line), line
                yield [word.replace("\\$", "$") for word in words]


def blocks(page):
    found = re.findall(
        r"(?:Save\sthis\sas\s`(\S+)`:\n\n)?^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M
    )
    return [Block(file or None, language, text) for file, language, text in found]
