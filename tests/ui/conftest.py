"""A real controller that serves the page, and a real Chromium to open it in."""

import pytest
from playwright.sync_api import expect, sync_playwright

from shuffler.sandbox import free_port
from tests.support.debian import debian_program

PATIENCE_MS = 60_000


@pytest.fixture
def serve(controller):
    """Starts a controller with the given flags, and returns the URL of its page."""

    def start(*flags, **options):
        address = f"127.0.0.1:{free_port()}"
        controller(f"--ui-address={address}", *flags, **options)
        return f"http://{address}/"

    return start


@pytest.fixture(scope="module")  # No wider: Playwright holds this thread's event loop meanwhile.
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=debian_program("chromium", "chromium"), args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def console():
    """The page's errors, where Chromium also reports CSP violations. A test takes out those it expects."""
    errors = []
    yield errors
    assert errors == []


@pytest.fixture
def page(browser, console, controller):
    """Closed before the controllers stop, so that their going is no error."""
    with browser.new_page() as page:
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type == "error" and console.append(message.text))
        page.on("pageerror", lambda error: console.append(str(error)))
        yield page
