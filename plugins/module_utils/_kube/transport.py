"""Connection pools, with or without a proxy."""

from __future__ import annotations

import re
import ssl
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote, urlsplit

from .._errors import AccelError
from .._kubeconfig.credentials import encode_basic_auth

TIMEOUT_SECONDS = 30


class Transport:
    """A connection pool for the origin of `url`."""

    def __init__(
        self, url: str, context: ssl.SSLContext, proxy: str | None, server_name: str | None = None, pool_size: int = 1
    ) -> None:
        options: dict[str, Any] = {"maxsize": pool_size}
        if is_tls := url.startswith("https:"):
            options |= {"ssl_context": context, "cert_reqs": context.verify_mode, "server_hostname": server_name}
        self._pool = _create_manager(proxy, context, options).connection_from_url(url)
        self._uses_absolute_urls = not is_tls and (proxy or "").startswith("http")

    def send(
        self, method: str, url: str, body: str | None, headers: Iterable[tuple[str, str]], retries: Any
    ) -> tuple[int, bytes]:
        """`headers` may repeat a name, which urllib3's pool managers would fold into one line."""
        import urllib3  # noqa: PLC0415 - ansible-doc and the sanity tests load this file without the libraries

        header_lines = urllib3.response.HTTPHeaderDict()  # type: ignore[attr-defined]
        for name, value in headers:
            if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
                raise AccelError(f"the value for the {name} header has a control character. Correct the kubeconfig.")
            header_lines.add(name, value.encode().decode("latin-1"))  # http.client encodes it back to UTF-8 bytes
        target = url if self._uses_absolute_urls else urllib3.util.parse_url(url).request_uri
        response = self._pool.urlopen(
            method, target, body, header_lines, retries=retries, timeout=TIMEOUT_SECONDS, assert_same_host=False
        )
        return response.status, response.data


def _create_manager(proxy: str | None, context: ssl.SSLContext, options: dict[str, Any]) -> Any:
    import urllib3  # noqa: PLC0415

    if not proxy:
        return urllib3.PoolManager(**options)
    parts = urlsplit(proxy)
    address = parts.netloc.rpartition("@")[2]
    username, password = unquote(parts.username or ""), unquote(parts.password or "")
    if parts.scheme != "socks5":
        headers = {"Proxy-Authorization": encode_basic_auth(username, password)} if username else {}
        return urllib3.ProxyManager(
            f"{parts.scheme}://{address}", proxy_headers=headers, proxy_ssl_context=context, **options
        )
    try:
        from urllib3.contrib.socks import SOCKSProxyManager  # noqa: PLC0415
    except ImportError:
        raise AccelError("a socks5:// proxy needs the Python library PySocks. Run: pip install PySocks") from None
    # In Go the proxy resolves host names, which urllib3 calls socks5h.
    return SOCKSProxyManager(f"socks5h://{address}", username or None, password or None, **options)
