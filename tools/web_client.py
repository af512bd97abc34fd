"""The HTTP client of the web tools and of remote servers."""

from typing import Any

import httpx

from taskwood.network import proxy_for

# A call that was given up may keep its connection, and must not hold up the next.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


class Routed(httpx.AsyncBaseTransport):
    """Asks for each request whether it goes through a proxy: a redirect may lead anywhere."""

    def __init__(self, limits: httpx.Limits = _LIMITS) -> None:
        self._limits = limits
        self._certificates = httpx.create_ssl_context()
        self._by_proxy: dict[str | None, httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        return await self.through(proxy_for(str(request.url))).handle_async_request(request)

    def through(self, proxy: str | None) -> httpx.AsyncHTTPTransport:
        if proxy not in self._by_proxy:
            try:
                self._by_proxy[proxy] = httpx.AsyncHTTPTransport(
                    verify=self._certificates, proxy=proxy, limits=self._limits
                )
            except ImportError:
                raise httpx.ProxyError("a SOCKS proxy needs `pip install socksio`") from None
            except (ValueError, httpx.InvalidURL):  # their words may quote its password
                raise httpx.ProxyError("the proxy in the environment is no valid URL") from None
        return self._by_proxy[proxy]

    async def aclose(self) -> None:
        for transport in self._by_proxy.values():
            await transport.aclose()


def web_client(transport: type[Routed] = Routed, **options: Any) -> httpx.AsyncClient:
    """It blocks, to read the certificates."""
    return httpx.AsyncClient(transport=transport(), **options)


async def read_at_most(response: httpx.Response, limit: int) -> bytes:
    """The body, or a little more than `limit` bytes of it."""
    data = bytearray()
    async for chunk in response.aiter_bytes():
        data += chunk
        if len(data) > limit:
            break
    return bytes(data)
