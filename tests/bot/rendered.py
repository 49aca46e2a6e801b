"""Markdown as GitHub's own parser renders it."""

import re
from html import unescape
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options


class Rendered(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.links, self.prose, self.code, self._in_code = set(), [], "", "", False
        self.html = cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)
        self.feed(self.html)
        self.close()

    @property
    def lines(self):
        """Those that show before anything is unfolded."""
        shown = re.sub(r"(?s)(<details><summary>.*?</summary>).*?</details>", r"\1", self.html)
        return [line for line in unescape(re.sub("<[^>]*>", "", shown)).split("\n") if line.strip()]

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name == "href"]
        self._in_code |= tag == "code"

    def handle_endtag(self, tag):
        self._in_code &= tag != "code"

    def handle_data(self, data):
        if self._in_code:
            self.code += data
        else:
            self.prose += data
