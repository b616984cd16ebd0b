from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from likecase.cli.console import complain
from likecase.cli.options import DEFAULT_ARCHIVE, ArchiveOption, MemberOption
from likecase.errors import QueryError, UnavailableError
from likecase.web.arrivals import SYNC_SECONDS, ArrivalSettings
from likecase.web.limits import MAX_UPLOAD_MIB


def command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="Folders, zips, case tables or PACS to keep in step with."),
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
    proxy_address: Annotated[
        list[str] | None,
        typer.Option(help="The address or network that the proxy connects from. Repeatable."),
    ] = None,
    user_header: Annotated[
        str | None, typer.Option(help="Believe this header, from the proxy, for who the user is.")
    ] = None,
    member: MemberOption = None,
    sync_every: Annotated[
        float, typer.Option(min=0, help="Seconds between looks at the sources; 0 for on request.")
    ] = SYNC_SECONDS,
    modality: Annotated[str | None, typer.Option(help="From a PACS, only this modality.")] = None,
    since: Annotated[str | None, typer.Option(help="From a PACS, studies from this date.")] = None,
    until: Annotated[str | None, typer.Option(help="From a PACS, studies up to this date.")] = None,
    dicom_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Receive by C-STORE here, as LIKECASE.")
    ] = None,
    dicom_allow: Annotated[
        list[str] | None, typer.Option(metavar="AET@HOST", help="Who may send. Repeatable.")
    ] = None,
    dicom_host: Annotated[
        str | None, typer.Option(help="The address to receive on, if not that of --host.")
    ] = None,
    dicom_certificate: Annotated[
        Path | None, typer.Option(help="Receive over TLS, with this PEM file.")
    ] = None,
    dicom_key: Annotated[Path | None, typer.Option(help="That certificate's private key.")] = None,
    dicom_ca: Annotated[
        Path | None, typer.Option(help="Senders must show a certificate signed by one of these.")
    ] = None,
    dicom_unencrypted: Annotated[
        bool, typer.Option("--dicom-unencrypted", help="Receive beyond loopback without TLS.")
    ] = False,
) -> None:
    """Open the workstation in a browser, and serve its REST API."""
    import threading
    import webbrowser

    from likecase.archive import Archive
    from likecase.dicomnet.settings import ReceiverSettings, Sender
    from likecase.io.walk import absolute
    from likecase.locations import is_url
    from likecase.web.diagnostics import logging_to_stderr
    from likecase.web.server import Server
    from likecase.web.settings import Settings

    reception = None
    if dicom_port is not None:
        reception = ReceiverSettings(
            port=dicom_port,
            senders=tuple(map(Sender.of, dicom_allow or ())),
            host=dicom_host or host,
            certificate=dicom_certificate,
            key=dicom_key,
            authorities=dicom_ca,
            unencrypted=dicom_unencrypted,
        )
    elif dicom_allow or dicom_host or dicom_certificate or dicom_key or dicom_ca:
        raise QueryError("the options for receiving need --dicom-port")
    dates = (since, until) if since or until else None
    settings = Settings(
        sources=tuple(sources or ()),
        arrivals=ArrivalSettings(
            every=sync_every, modality=modality, dates=dates, reception=reception
        ),
        proxy_addresses=tuple(proxy_address or ()),
        user_header=user_header,
        members=tuple(member or ()),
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
    create = bool(sources or member or reception)
    with (
        logging_to_stderr(),
        Archive(archive, create=create) as opened,
        suppress(KeyboardInterrupt),
    ):
        server = Server(opened, settings, port)
        print(server.link, flush=True)
        complain(f"{server.audience} Ctrl-C stops the server.")
        if browser:  # A browser that runs in the terminal does not return.
            link = server.single_use_link()
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        server.run()
