"""TLS settings that accept the same servers as Go's TLS client."""

from __future__ import annotations

import re
import ssl
import tempfile
from pathlib import Path

from .._errors import AccelError

VERIFY_X509_PARTIAL_CHAIN = 0x80000
"""OpenSSL's flag, which the ssl module names only from Python 3.10."""
PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")


def create_tls_context(
    authority: bytes | None, key_pair: bytes | None = None, *, verify: bool = True
) -> ssl.SSLContext:
    """Verify the chain and the host name. `key_pair` is a client certificate and its key, in PEM.

    VERIFY_X509_STRICT stays off, since clusters have CAs without a key usage or key identifiers. As in Go, any
    certificate in `authority` is a trust anchor, and a common name does not count as a host name.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_flags |= VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority is None:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=b"\n".join(PEM_CERTIFICATE.findall(authority)).decode() or "none")
        except ssl.SSLError:
            raise AccelError("the certificate-authority (or ca_cert) is not a valid PEM certificate.") from None
    if key_pair:
        with tempfile.TemporaryDirectory() as directory:  # OpenSSL reads a key only from a file
            (path := Path(directory, "client.pem")).write_bytes(key_pair)
            try:
                context.load_cert_chain(path, password=lambda: b"")
            except ssl.SSLError as error:
                raise AccelError(
                    f"cannot use the client-certificate and client-key ({error.reason or 'invalid PEM'}). "
                    "They must be a matching pair in PEM, and the key must not be encrypted."
                ) from None
    return context
