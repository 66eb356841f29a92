"""Using the dashboard's pages, as a person would."""

import contextlib

PHONE = {"width": 390, "height": 844}
DESKTOP = {"width": 1280, "height": 900}
MARKUP = "<img src=x onerror=alert(1)>"
_CUT_OFF = """() => [...document.querySelectorAll("html, nav, .scroll:not(.wide), th, th a")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1 && each.clientWidth)
    .map((each) => each.tagName + " " + each.className)"""


@contextlib.contextmanager
def checked_page(browser, **options):
    """It fails the test on a script's error, or on anything that the page's policy had to block."""
    problems = []

    def note(message):
        if "Content Security Policy" in message.text.replace("-", " "):
            problems.append(message.text)

    with browser.new_context(viewport=DESKTOP, **options) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", note)
        yield page
    assert problems == []


def fill(page, **fields):
    for name, value in fields.items():
        control = page.locator(f'dialog [name="{name}"]')
        control.select_option(value) if name.endswith("format") or name == "to" else control.fill(
            value
        )


def submit(page, opener, verb, **fields):
    page.get_by_role("button", name=opener).click()
    fill(page, **fields)
    page.locator("dialog").get_by_role("button", name=verb).click()


def assert_fits(page):
    """On a desktop and on a phone, nothing has to be scrolled sideways."""
    before = page.viewport_size
    for size in PHONE, DESKTOP:
        page.set_viewport_size(size)
        assert page.evaluate(_CUT_OFF) == [], (page.url, size)
    page.set_viewport_size(before)


def card(page, broker):
    return page.get_by_role("article", name=f"Broker {broker}")


def press(page, broker, label):
    card(page, broker).get_by_role("button", name=label).click()


def replica(page, broker):
    return page.locator(f'[data-partition="orders-0"] [data-broker="{broker}"]')
