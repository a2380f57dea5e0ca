"""One tab serves a module's tests: a new one costs more than most of them, and has to compile Plotly again."""

from contextlib import contextmanager


class Tab:
    def __init__(self, browser):
        self.page, self.untouched = browser.new_page(), None
        self.page.on("console", self._console)
        self.page.on("request", lambda request: self._is_own(request.url) or self._faults.append(request.url))
        self.page.on("pageerror", lambda error: self._faults.append(str(error)))
        self.page.on("dialog", lambda dialog: (self._faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        self._faults, self._expects, self._is_own = [], (), lambda url: False

    def _console(self, message):
        if message.type == "error" and not any(str(one) in message.text for one in self._expects):
            self._faults.append(message.text)

    def open(self, address, width, is_own, expects=()):
        self.page.goto("about:blank")
        self.untouched, self._is_own, self._expects = None, is_own, expects
        self.page.set_viewport_size({"width": width, "height": 900})
        self.page.goto(address)
        return self.page

    @contextmanager
    def watched(self):
        """A console error that is not expected, a dialog or a request to another address fails the test."""
        self._faults.clear()
        yield
        assert not self._faults, self._faults
