import os
import shutil
from contextlib import ExitStack
from threading import Thread
from types import SimpleNamespace

import httpx
import pytest

from likecase.web.server import Server
from likecase.web.settings import Settings


@pytest.fixture
def serve():
    """Start a real server on loopback; return its `.link`, and a `.api` that has the token."""
    with ExitStack() as stack:

        def start(archive, **options):
            settings = Settings(**options)
            server = Server(archive, settings, port=0)
            thread = Thread(target=server.run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(server.stop)
            address = f"http://127.0.0.1:{server.port}"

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
                link=server.link,
                server=server,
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


@pytest.fixture(scope="package")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    assert path, "Chromium is not installed"
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def browser_page(chromium):
    """Open a tab for a server. A script error, a policy breach or an outside request fails."""
    faults = []
    with chromium.new_context(viewport={"width": 1366, "height": 768}) as context:

        def open_page(served):
            page = context.new_page()
            own = served.address, f"blob:{served.address}"
            page.on("pageerror", faults.append)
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
