"""Keeps `web_fetch` off the user's own machine and network."""

import asyncio
import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

import httpx

from taskwood.network import proxy_for
from taskwood.tools.base import Denied
from taskwood.tools.web_client import Routed

_NAT64 = IPv6Network("64:ff9b::/96")
_PRIVATE_ZONES = (
    ".local",
    ".localdomain",
    ".internal",
    ".intranet",
    ".lan",
    ".corp",
    ".home",
    ".arpa",
)


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.is_site_local:
            return False
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not (address.is_multicast or address.is_reserved)


async def resolve(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError as error:
        raise httpx.ConnectError(f"the name {host} was not found") from error
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


class PublicOnly(Routed):
    """Connects to the very address that it checked, so a second look-up cannot change it.

    A proxy looks a name up by itself, so behind one the check can only come first.
    """

    def __init__(self) -> None:
        # A kept connection would be matched by address, and serve a name it was not verified for.
        super().__init__(limits=httpx.Limits(max_keepalive_connections=0))

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        host, proxy = request.url.raw_host.decode(), proxy_for(str(request.url))
        try:
            addresses = await resolve(host)
        except httpx.ConnectError:
            if not proxy:
                raise
            addresses = []  # on some networks only the proxy knows outside names
        if not (all(map(is_public, addresses)) if addresses else _sounds_public(host)):
            raise Denied(
                f"{request.url.host} is a private or loopback address. "
                "To allow those, set TASKWOOD_ALLOW_PRIVATE_URLS=true."
            )
        send = self.through(proxy).handle_async_request
        if proxy:
            return await send(request)
        *others, last = addresses
        for address in others:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await send(_pinned(request, host, address))
        return await send(_pinned(request, host, last))


def _sounds_public(host: str) -> bool:
    """Whether it is a full name, and in no zone that networks keep for themselves."""
    name = host.rstrip(".")
    is_full = "." in name and name.rpartition(".")[2][:1].isalpha()
    return is_full and not name.endswith(_PRIVATE_ZONES)


def _pinned(request: httpx.Request, host: str, address: str) -> httpx.Request:
    return httpx.Request(
        request.method,
        request.url.copy_with(host=address),
        headers=request.headers,
        stream=request.stream,
        extensions={**request.extensions, "sni_hostname": host},
    )
