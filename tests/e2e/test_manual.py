"""The manual's links."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("tests/*/README.md")]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


class Manual(unittest.TestCase):
    def test_every_link_leads_to_one_place(self):
        broken = []
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub("`[^`]*`", "", prose(page))):
                target = page.parent / path if path else page
                if not target.exists() or anchor and anchors(target).count(anchor) != 1:
                    broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
        self.assertEqual(broken, [])

    def test_readme_lists_every_page(self):
        listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
        self.assertEqual({page.name for page in ROOT.glob("docs/*.md")} - listed, set())
