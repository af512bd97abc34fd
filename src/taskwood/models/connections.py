"""HTTP clients for the providers' SDKs, which keep to the rule for proxies."""

from typing import Any

import httpx2

from taskwood.errors import ConfigurationError
from taskwood.network import proxy_for

LIMITS = httpx2.Limits(max_connections=1000, max_keepalive_connections=100)


def async_pool(url: str, timeout: float) -> httpx2.AsyncClient:
    # The caller keeps the deadline. This limit tells a dead address from a slow model.
    limit = httpx2.Timeout(None, connect=min(10, timeout / 2))
    transport = _transport(httpx2.AsyncHTTPTransport, url)
    return httpx2.AsyncClient(transport=transport, timeout=limit, follow_redirects=True)


def blocking_pool(url: str, timeout: float) -> httpx2.Client:
    transport = _transport(httpx2.HTTPTransport, url)
    return httpx2.Client(transport=transport, timeout=timeout, follow_redirects=True)


def _transport(kind: type, url: str) -> Any:
    try:
        return kind(proxy=proxy_for(url), limits=LIMITS)
    except (ValueError, ImportError, httpx2.InvalidURL) as error:
        raise ConfigurationError(
            f"The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used: {error}"
        ) from None
