"""`arguendo console` as a process, and a keyboard to use it with."""

import subprocess
from contextlib import contextmanager

from support.cli import COMMAND


@contextmanager
def console(*words, **options):
    """Gives the link that it prints."""
    command = [*COMMAND, "console", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


class Keyboard:
    """Uses a page with no mouse."""

    _NAME = "(e => (e.labels?.[0] ?? e).innerText)(document.activeElement)"

    def __init__(self, page):
        self.page, self.press = page, page.keyboard.press

    def reach(self, words):
        """Tab to the control whose label has these words."""
        for _ in range(30):
            self.press("Tab")
            is_control = self.page.evaluate("document.activeElement !== document.body")
            if is_control and words in self.page.evaluate(self._NAME):
                assert (
                    self.page.evaluate("getComputedStyle(document.activeElement).outlineStyle")
                    == "solid"
                )
                return
        raise AssertionError(f"no control is called {words!r}")

    def use(self, words):
        """Follow a link or press a button, and give the text of the page that comes."""
        self.reach(words)
        with self.page.expect_navigation():
            self.press("Enter")
        return self.page.inner_text("main")

    def tick(self, words):
        self.reach(words)
        self.press("Space")

    def fill(self, words, text):
        self.reach(words)
        self.page.keyboard.type(text)
