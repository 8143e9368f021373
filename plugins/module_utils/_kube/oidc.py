"""A kubeconfig's `oidc` auth-provider, the only one that kubectl still has."""

from __future__ import annotations

import base64
import fcntl
import json
import os
import tempfile
import time
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote_plus, urlencode

from .._errors import AccelError
from .._kubeconfig.credentials import Credential, encode_basic_auth
from .._kubeconfig.loader import KubeconfigEntry, Section, read_data, read_document
from .._kubeconfig.tls import create_tls_context
from .proxy import select_proxy
from .transport import Transport

EXPIRY_MARGIN_SECONDS = 10
REPLACEMENT_PLUGINS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}


def get_credential(provider: Section, user: KubeconfigEntry) -> Credential:
    """Refresh an expired id-token. The new tokens are saved, since an issuer may accept a refresh token only once."""
    if (name := provider.get("name", "")) != "oidc":
        raise AccelError(
            f"the kubeconfig's auth-provider {name!r} is not supported, here or by kubectl. "
            f"Use {REPLACEMENT_PLUGINS.get(name, 'a credential plugin')} through exec."
        )
    config = provider.setdefault("config", {})
    if _get_expiry(config) <= time.time():
        config.update(_refresh_in_file(user.path, user.name) if user.path else _request_tokens(config))
    return Credential(f"Bearer {config['id-token']}", expires_at=_get_expiry(config))


def _get_expiry(config: Section) -> float:
    if not config.get("id-token"):
        return 0
    try:
        _header, payload, _signature = config["id-token"].split(".")
        return float(json.loads(base64.urlsafe_b64decode(payload + "==")).get("exp", 0)) - EXPIRY_MARGIN_SECONDS
    except (ValueError, TypeError, AttributeError):
        raise AccelError("the id-token of the kubeconfig's oidc auth-provider is not a valid JWT.") from None


def _refresh_in_file(path: Path, user_name: str) -> Section:
    import yaml  # noqa: PLC0415 - ansible-doc and the sanity tests load this file without the libraries

    path = path.resolve()
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(directory, fcntl.LOCK_EX)  # another process of this run may be refreshing the same token
        document = read_document(path)
        user = next(entry["user"] for entry in document["users"] if str(entry.get("name")) == user_name)
        config: Section = user["auth-provider"].get("config") or {}
        if _get_expiry(config) > time.time():
            return config
        # Created first, so that a read-only directory does not cost the refresh token.
        with tempfile.TemporaryDirectory(dir=path.parent) as staging_directory:
            config.update(_request_tokens(config))
            staged, status = Path(staging_directory, path.name), path.stat()
            staged.write_text(yaml.safe_dump(document, sort_keys=False))
            staged.chmod(status.st_mode)
            if os.geteuid() == 0:
                os.chown(staged, status.st_uid, status.st_gid)
            staged.replace(path)
        return config
    except OSError as error:
        raise AccelError(f"cannot save the oidc auth-provider's new tokens in {path}: {error.strerror}.") from None
    finally:
        os.close(directory)


def _request_tokens(config: Section) -> Section:
    for field in ("idp-issuer-url", "client-id", "refresh-token"):
        if not config.get(field):
            raise AccelError(f"the kubeconfig's oidc auth-provider has no valid id-token and no {field}. Log in again.")
    discovery = _call_issuer(config, f"{config['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration")
    endpoint, secret = str(discovery.get("token_endpoint", "")), config.get("client-secret", "")
    form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    # Issuers take the client's identity either in a header or in the form. kubectl tries them in this order.
    response = _call_issuer(
        config, endpoint, form, encode_basic_auth(quote_plus(config["client-id"]), quote_plus(secret))
    )
    if "error" in response:
        identity = {"client_id": config["client-id"], **({"client_secret": secret} if secret else {})}
        response = _call_issuer(config, endpoint, {**form, **identity})
    if not response.get("id_token"):
        raise AccelError(f"the oidc issuer {endpoint} returned no id_token ({response.get('error')}). Log in again.")
    return {"id-token": response["id_token"], "refresh-token": response.get("refresh_token") or config["refresh-token"]}


def _call_issuer(config: Section, url: str, form: Section | None = None, authorization: str = "") -> Section:
    import urllib3  # noqa: PLC0415

    headers = [("Content-Type", "application/x-www-form-urlencoded")] if form else []
    headers += [("Authorization", authorization)] if authorization else []
    context = create_tls_context(read_data(config, "idp-certificate-authority"))
    try:
        transport = Transport(url, context, select_proxy(url))
        status, body = transport.send("POST" if form else "GET", url, urlencode(form) if form else None, headers, False)
    except urllib3.exceptions.HTTPError as error:
        raise AccelError(
            f"cannot refresh the oidc auth-provider's id-token at {config['idp-issuer-url']}: {error}"
        ) from None
    try:
        response = dict(json.loads(body))
    except (ValueError, TypeError):
        response = {}
    if status != HTTPStatus.OK and not form:
        raise AccelError(f"{url} returned HTTP {status}. Check idp-issuer-url in the kubeconfig.")
    return response if status == HTTPStatus.OK else {"error": response.get("error", f"HTTP {status}")}
