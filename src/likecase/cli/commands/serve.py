from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from likecase.cli.console import complain
from likecase.cli.options import DEFAULT_ARCHIVE, ArchiveOption
from likecase.errors import UnavailableError
from likecase.web.limits import MAX_UPLOAD_MIB


def command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="Folders, zips, case tables or DICOMweb URLs to index meanwhile."),
    ] = None,
    archive: ArchiveOption = DEFAULT_ARCHIVE,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8642, or any if that is taken.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Refuse every change, for teaching.")
    ] = False,
    max_upload: Annotated[
        int, typer.Option(min=0, help="The largest file to search with, in MiB.")
    ] = MAX_UPLOAD_MIB,
    host: Annotated[str, typer.Option(help="Any address but loopback needs TLS.")] = "127.0.0.1",
    certificate: Annotated[Path | None, typer.Option(help="Serve TLS with this PEM file.")] = None,
    key: Annotated[Path | None, typer.Option(help="The certificate's private key.")] = None,
    tls_proxy: Annotated[
        bool, typer.Option("--tls-proxy", help="State that a proxy in front provides TLS.")
    ] = False,
    public_name: Annotated[
        str | None, typer.Option(help="The host name, with any port, that browsers use.")
    ] = None,
) -> None:
    """Open the workstation in a browser, and serve its REST API."""
    import logging
    import threading
    import webbrowser

    from likecase.archive import Archive
    from likecase.io.walk import absolute
    from likecase.locations import is_url
    from likecase.web.server import Server
    from likecase.web.settings import Settings

    settings = Settings(
        sources=tuple(sources or ()),
        read_only=read_only,
        max_upload_mib=max_upload,
        host=host,
        certificate=certificate,
        key=key,
        tls_proxy=tls_proxy,
        public_name=public_name,
    )
    for source in settings.sources:
        if not is_url(source) and not absolute(source).exists():
            raise UnavailableError(source, "no such file or folder")
    log = logging.getLogger("likecase.web")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    with Archive(archive, create=bool(sources)) as opened, suppress(KeyboardInterrupt):
        server = Server(opened, settings, port)
        print(server.link, flush=True)
        complain("Anyone with this link can see the archive. Ctrl-C stops the server.")
        if browser:  # A browser that runs in the terminal does not return.
            link = server.single_use_link()
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        server.run()
