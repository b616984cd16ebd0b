"""How a server was started."""

import re
import secrets
from dataclasses import dataclass, field
from functools import cached_property, partial
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from urllib.parse import urlsplit

from likecase.errors import LikecaseError
from likecase.locations import is_loopback
from likecase.web.arrivals import ArrivalSettings
from likecase.web.limits import MAX_UPLOAD_MIB

new_secret = partial(secrets.token_hex, 24)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A server's options. It refuses a combination that would be unsafe."""

    sources: tuple[str, ...] = ()
    """What the server indexes. No request can name anything else."""
    arrivals: ArrivalSettings = field(default_factory=ArrivalSettings)
    members: tuple[str, ...] = field(default=(), repr=False)
    """The other archives that its searches cover, as `--member` takes them. Links hold tokens."""
    read_only: bool = False
    max_upload_mib: int = MAX_UPLOAD_MIB
    host: str = "127.0.0.1"
    certificate: Path | None = None
    key: Path | None = None
    tls_proxy: bool = False
    """The caller's word that a proxy in front provides TLS."""
    public_name: str | None = None
    """The host name, with any port, that browsers use if it is not `host`."""
    proxy_addresses: tuple[str, ...] = ()
    """The addresses or networks that the proxy connects from."""
    user_header: str | None = None
    """The header in which the proxy names the user whom it has authenticated."""
    token: str = field(default_factory=new_secret, repr=False)

    def __post_init__(self) -> None:
        if not (self.is_encrypted or is_loopback(self.host)):
            raise LikecaseError(
                f"listening on {self.host} would send patients' images unencrypted; give "
                "--certificate and --key, or --tls-proxy if a proxy in front provides TLS"
            )
        if self.key and not self.certificate:
            raise LikecaseError("--key needs --certificate")
        if not self.public_name and (self.tls_proxy or self.host in ("", "0.0.0.0", "::")):
            raise LikecaseError("give --public-name: the host name that browsers will use")
        if self.public_name and "/" in self.public_name:
            raise LikecaseError(f"--public-name is a host name, but is {self.public_name}")
        if self.read_only and (self.sources or self.arrivals.reception):
            raise LikecaseError("a read-only server cannot index; run likecase add first")
        if self.user_header is not None and not re.fullmatch(r"[A-Za-z0-9_-]+", self.user_header):
            raise LikecaseError(f"--user-header is a header's name, but is {self.user_header}")
        if self.user_header and not self.proxy_addresses:
            raise LikecaseError("--user-header needs --proxy-address: whom to believe it from")
        if any(network.prefixlen == 0 for network in self._proxies):
            raise LikecaseError("--proxy-address must not take in every address")

    @cached_property
    def _proxies(self) -> list[IPv4Network | IPv6Network]:
        try:
            return [ip_network(each) for each in self.proxy_addresses]
        except ValueError as error:
            raise LikecaseError(f"--proxy-address: {error}") from None

    def is_proxy(self, address: str) -> bool:
        """Tell whether a connection's peer is the proxy."""
        return any(ip_address(address) in network for network in self._proxies)

    @property
    def is_encrypted(self) -> bool:
        return self.tls_proxy or self.certificate is not None

    @property
    def host_names(self) -> set[str | None]:
        """What a Host header may say. Any other name may be DNS rebinding."""
        public = {urlsplit(f"//{self.public_name}").hostname} if self.public_name else set()
        return {"localhost", "127.0.0.1", "::1", self.host.lower()} | public

    def address(self, port: int) -> str:
        """Return where browsers find a server that listens on this port."""
        name = self.public_name or (f"[{self.host}]" if ":" in self.host else self.host)
        has_port = self.tls_proxy or ":" in name.rpartition("]")[2]
        return f"http{'s' * self.is_encrypted}://{name}{'' if has_port else f':{port}'}"
