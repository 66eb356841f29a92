import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.dashboard import kl_ui

TIMEOUT_MS = 30_000
MACOS_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"


@pytest.fixture(scope="session")
def browser():
    names = os.environ.get("KL_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    path = next(filter(None, map(shutil.which, (*names, MACOS_CHROME))), None)
    assert path, "Chromium is missing. Install it, or give its path in $KL_CHROMIUM."
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """It fails the test on a script's error, or on anything that the page's policy had to block."""
    problems = []

    def note(message):
        if "Content Security Policy" in message.text:
            problems.append(message.text)

    with browser.new_context(viewport={"width": 1440, "height": 900}, timezone_id="UTC") as context:
        opened = context.new_page()
        opened.on("pageerror", problems.append)
        opened.on("console", note)
        yield opened
    assert problems == []


@pytest.fixture(scope="session")
def dashboard(bootstrap):
    with kl_ui(bootstrap) as served:
        yield served
