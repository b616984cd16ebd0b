import os
import shutil
import subprocess
from contextlib import ExitStack
from functools import cache
from threading import Thread
from types import SimpleNamespace

import httpx
import pytest

from likecase.web import server
from likecase.web.settings import Settings
from tests.web.network import Network

AXE = "axe-core@4.14.1"
UNSTEADY = os.environ.get("LIKECASE_UNSTEADY")
"""A seed that brings out races: some routes lag, and the page is redrawn all the time."""
REDRAWING = "setInterval(() => dispatchEvent(new Event('redraw')), 50)"


@pytest.fixture
def serve():
    """Start a real server on loopback; return its `.link`, and a `.api` that has the token."""
    with ExitStack() as stack:

        def start(archive, **options):
            settings = Settings(**options)
            running = server.Server(archive, settings, port=0)
            thread = Thread(target=running.run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(running.stop)
            address = f"http://127.0.0.1:{running.port}"

            def client(path="", token=None):
                headers = {"authorization": f"Bearer {token}"} if token else {}
                # Nothing here speaks TLS, and loading the system's certificates is slow.
                options = {"timeout": 60, "trust_env": False, "verify": False}
                made = httpx.Client(base_url=address + path, headers=headers, **options)
                return stack.enter_context(made)

            return SimpleNamespace(
                api=client("/api", settings.token),
                stranger=client(),
                client=client,
                token=settings.token,
                address=address,
                link=running.link,
                server=running,
            )

        yield start


@pytest.fixture
def api(archive, serve):
    return serve(archive).api


@pytest.fixture
def department(archive, serve):
    """A server with a client for each of its users, named for their roles, and their `.tokens`."""
    roles = {"reader": "reader", "editor": "editor", "colleague": "editor", "admin": "admin"}
    tokens = {name: archive.catalog.users.add(name, role) for name, role in roles.items()}
    served = serve(archive)
    clients = {name: served.client("/api", token) for name, token in tokens.items()}
    return SimpleNamespace(**vars(served), **clients, tokens=tokens)


@pytest.fixture
def network(monkeypatch, request):
    """What lies between the page and the servers that are started from now on."""
    made, create_app = Network(UNSTEADY and f"{UNSTEADY} {request.node.name}"), server.create_app

    def create_behind(*given):
        app = create_app(*given)
        behind = made.around(app)
        behind.state = app.state
        return behind

    monkeypatch.setattr(server, "create_app", create_behind)
    return made


def program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
    return path


@pytest.fixture(scope="package")
def browsers():
    """Start a browser by its name, once."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:

        @cache
        def start(name):
            if name == "chromium":
                path = program("chromium", "chromium-browser")
                return playwright.chromium.launch(executable_path=path)
            path = program("firefox", "firefox-esr")
            return playwright.firefox.launch(executable_path=path, channel="moz-firefox")

        yield start


@pytest.fixture(scope="package")
def axe(pytestconfig):
    """The script of axe-core, which checks a page's accessibility."""
    folder = pytestconfig.cache.mkdir(AXE)
    if not (script := folder / "node_modules/axe-core/axe.min.js").exists():
        subprocess.run([program("npm"), "install", "--silent", "--prefix", folder, AXE], check=True)
    return script.read_text()


@pytest.fixture
def engine():
    """The browser, unless a test is marked `in_both_browsers`."""
    return "chromium"


@pytest.fixture
def browser_page(browsers, engine, network):
    """Open a tab for a server. A script error, a policy breach or an outside request fails."""
    faults = []
    with browsers(engine).new_context(viewport={"width": 1366, "height": 768}) as context:
        if UNSTEADY:
            context.add_init_script(REDRAWING)

        def open_page(served):
            page = context.new_page()
            own = served.address, f"blob:{served.address}"
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
            page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
            return page

        yield open_page
    assert faults == []


@pytest.fixture
def visit(serve, browser_page):
    """Serve an archive, and open its page."""

    def open_page(archive, fragment="", **options):
        page = browser_page(served := serve(archive, **options))
        page.goto(served.link + fragment)
        return page

    return open_page
