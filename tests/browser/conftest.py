import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.dashboard import kl_ui
from tests.support.dashboard_fixtures import full_dashboard, platform, registry  # noqa: F401
from tests.support.pages import checked_page

TIMEOUT_MS = 30_000
MACOS_CHROME = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"


@pytest.fixture(scope="session")
def driver():
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def browser(driver):
    names = os.environ.get("KL_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    path = next(filter(None, map(shutil.which, (*names, MACOS_CHROME))), None)
    assert path, "Chromium is missing. Install it, or give its path in $KL_CHROMIUM."
    with driver.chromium.launch(executable_path=path, args=["--disable-gpu"]) as launched:
        yield launched


@pytest.fixture
def page(browser):
    with checked_page(browser, timezone_id="UTC") as opened:
        yield opened


@pytest.fixture(scope="session")
def dashboard(bootstrap):
    with kl_ui(bootstrap) as served:
        yield served
