"""Fails if a Markdown file links to a file or a heading that does not exist."""

import re
import subprocess
import sys
from pathlib import Path


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page}: {link}"


def main():
    pages = subprocess.check_output(["git", "ls-files", "*.md"], text=True).splitlines()
    broken = [link for page in pages for link in broken_links(Path(page))]
    sys.exit("\n".join(["broken links:", *broken]) if broken else 0)


if __name__ == "__main__":
    main()
