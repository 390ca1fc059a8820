"""A real browser for the live page, as fixtures."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from live_driver import PATIENCE_S

SCREEN_PX = (1280, 900)


def need(thing, reason):
    if not thing:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    return thing


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def restart(live, running, **options):
    """Stop, and start again on the same port, as the command does. An open tab finds it by itself."""
    running.close()
    return live(port=urlsplit(running.address).port, remember=True, **options)


def switch_on(tab, name, address):
    row = tab.locator(f"#outputs [data-name={name}]")
    row.locator(".address").fill(address)
    row.get_by_role("switch").check()
    return row.locator(".state")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright  # The tests under Wine run without it.

    expect.set_options(timeout=1000 * PATIENCE_S)
    found = [
        os.environ.get("GAZESHIFT_CHROMIUM"),
        *map(shutil.which, ("chromium", "chromium-browser", "google-chrome")),
    ]
    path = need(next(filter(None, found), None), "Chromium is not on PATH, nor named in GAZESHIFT_CHROMIUM")
    flags = ["--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=flags) as launched:
        yield launched


@pytest.fixture
def tab(browser):
    """A tab that must raise no error and reach nothing but the server."""
    size = dict(zip(("width", "height"), SCREEN_PX, strict=True))
    with browser.new_context(viewport=size, screen=size) as context:
        page, errors, requests = context.new_page(), [], []
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("request", lambda request: requests.append(request.url))
        yield page
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "data:")) for url in requests)


@pytest.fixture
def shoot(tab):
    """Save a screenshot, if GAZESHIFT_SCREENSHOTS names a folder."""

    def save(name, png=None):
        if folder := os.environ.get("GAZESHIFT_SCREENSHOTS"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            Path(folder, f"{name}.png").write_bytes(png or tab.screenshot(full_page=tab.is_hidden("#stage")))

    return save
