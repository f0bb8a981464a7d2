"""Debian's headless Chromium, driven by Playwright."""

import os
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.rig.tools import tool

PATIENCE_MS = 30_000
# Playwright's own flags already turn off updates, sync and background networking.
_FLAGS = ("--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*, EXCLUDE localhost")
# One font stands for every family, so that text has the same size on every machine.
_FONTS = """<fontconfig><dir>{fonts}</dir><cachedir>{cache}</cachedir>
<match><edit name="family" mode="prepend" binding="strong"><string>Inter</string></edit></match></fontconfig>"""


class Browser:
    """It reaches only loopback, in the network namespace in which it was entered."""

    def __enter__(self):
        program, fonts = tool("chromium-headless-shell"), tool("font").resolve().parent
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (folder / "fonts.conf").write_text(_FONTS.format(fonts=fonts, cache=folder))
            environment = os.environ | {"FONTCONFIG_FILE": str(folder / "fonts.conf")}
            chromium = stack.enter_context(sync_playwright()).chromium
            self._browser = stack.enter_context(chromium.launch(executable_path=program, args=_FLAGS, env=environment))
            self._stack = stack.pop_all()
        expect.set_options(timeout=PATIENCE_MS)
        return self

    def __exit__(self, *_):
        self._stack.close()

    @contextmanager
    def page(self, url=None, *, width=1280, height=800, allowed=(), **options):
        """A Playwright page in a fresh profile. It fails on any console error that holds none of the `allowed` texts.

        `options` are those of Playwright's `new_context`, such as `color_scheme`, `timezone_id` and `offline`.
        """
        options = {"viewport": {"width": width, "height": height}, "timezone_id": "UTC", "locale": "en-GB"} | options
        errors = []
        with self._browser.new_context(**options) as context:
            context.set_default_timeout(PATIENCE_MS)
            page = context.new_page()
            page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
            page.on("pageerror", lambda error: errors.append(error.stack or error.message))
            try:
                if url:
                    page.goto(url)
                yield page
            finally:
                unexpected = [error for error in errors if not any(text in error for text in allowed)]
                assert not unexpected, "\n".join(unexpected)
