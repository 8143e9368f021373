"""Loads, merges and validates kubeconfig files by client-go's rules.

The `kubernetes` library's loader is not used: it drops impersonation and credential plugin errors, and its order of
precedence differs from kubectl's.
"""

from __future__ import annotations

import base64
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._errors import AccelError

Section = dict[str, Any]
DEFAULT_PATH = "~/.kube/config"
PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# A list stands for a list of its item, and the key `str` for any key. Like kubectl, we ignore unknown fields.
SCHEMAS: dict[str, Any] = {
    "context": {"cluster": str, "user": str},
    "cluster": {
        **dict.fromkeys(("server", "tls-server-name", "proxy-url"), str),
        **dict.fromkeys(("certificate-authority", "certificate-authority-data"), str),
        **dict.fromkeys(("insecure-skip-tls-verify", "disable-compression"), bool),
        "extensions": [{"name": str, "extension": object}],
    },
    "user": {
        **dict.fromkeys(("client-certificate", "client-certificate-data", "client-key", "client-key-data"), str),
        **dict.fromkeys(("token", "tokenFile", "username", "password", "as", "as-uid"), str),
        "as-groups": [str],
        "as-user-extra": {str: [str]},
        "auth-provider": {"name": str, "config": {str: str}},
        "exec": {
            **dict.fromkeys(("command", "apiVersion", "installHint", "interactiveMode"), str),
            "args": [str],
            "env": [{"name": str, "value": str}],
            "provideClusterInfo": bool,
        },
    },
}
EXCLUSIVE_FIELDS = (
    ("certificate-authority", "certificate-authority-data"),
    ("certificate-authority", "insecure-skip-tls-verify"),
    ("certificate-authority-data", "insecure-skip-tls-verify"),
    ("client-certificate", "client-certificate-data"),
    ("client-key", "client-key-data"),
    *((token, basic) for token in ("token", "tokenFile") for basic in ("username", "password")),
    ("exec", "auth-provider"),
)
TYPE_NAMES = {str: "a string", bool: "true or false", list: "a list", dict: "a mapping"}


@dataclass(frozen=True)
class KubeconfigEntry:
    """A named cluster, user or context. `path` is the file that defines it, and None for an inline kubeconfig."""

    name: str
    fields: Section | None
    path: Path | None = None


def load_context(kubeconfig: object, context_name: str | None) -> tuple[KubeconfigEntry, KubeconfigEntry]:
    """Return the context's cluster and user. An entry that is not defined has no `fields`.

    Never falls back to the pod's service account, which inside AWX belongs to another cluster.
    """
    try:
        return select_context(_read_documents(kubeconfig), context_name)
    except AccelError as error:
        # A string that is a kubeconfig's content, and not a path, holds credentials.
        is_path = isinstance(kubeconfig, str) and kubeconfig and not set(kubeconfig) & set("\n{")
        raise AccelError(
            f"cannot load {kubeconfig if is_path else 'the kubeconfig'}: {error}. Set accel_kubeconfig (the kubeconfig "
            "option) to a file on accel_kube_host, or set KUBECONFIG, or K8S_AUTH_HOST and "
            "K8S_AUTH_API_KEY."
        ) from None


def select_context(
    documents: list[tuple[Section, Path | None]], context_name: str | None
) -> tuple[KubeconfigEntry, KubeconfigEntry]:
    """Return the cluster and user of `context_name`, or of the current context. Each document has its file's path."""
    current_contexts = (document.get("current-context") for document, _path in documents)
    name = context_name or next(filter(None, current_contexts), None)
    if not name:
        raise AccelError("it has no current-context, and accel_kube_context (the context option) is not set")
    context = _find_entry(documents, "context", _validate_value(name, str, "current-context")).fields
    if context is None:
        raise AccelError(f"the context {name!r} is not defined")
    cluster, user = (_find_entry(documents, kind, context.get(kind, "")) for kind in ("cluster", "user"))
    return cluster, user


def check_conflicts(section: Section) -> None:
    """Reject the combinations of fields in `section` that kubectl rejects."""
    for first, second in EXCLUSIVE_FIELDS:
        if section.get(first) and section.get(second):
            raise AccelError(f"the kubeconfig sets both {first} and {second}. Remove one of them.")
    for field in ("as-uid", "as-groups", "as-user-extra"):
        if section.get(field) and not section.get("as"):
            raise AccelError(f"the kubeconfig sets {field} without as. Name the user to impersonate in as.")


def read_data(section: Section, field: str) -> bytes | None:
    """Return the decoded `<field>-data`, or else the content of the file that `field` names."""
    try:
        if encoded := section.get(f"{field}-data"):
            return base64.b64decode("".join(encoded.split()), validate=True)
        return Path(section[field]).read_bytes() if section.get(field) else None
    except OSError as error:
        raise AccelError(f"cannot read the {field} file {section[field]}: {error.strerror}.") from None
    except ValueError:
        raise AccelError(f"{field}-data in the kubeconfig is not valid base64.") from None


def read_document(path: Path) -> Section:
    """Errors give a position only, since the parser's own messages quote the file."""
    import yaml  # noqa: PLC0415 - ansible-doc and the sanity tests load this file without the libraries

    class Loader(yaml.SafeLoader):
        def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
            """kubectl reads timestamps, `=` and YAML 1.1's base 60 numbers as strings."""
            tag = super().resolve(kind, value, implicit)
            is_string = kind is yaml.ScalarNode and (":" in value or tag.endswith(("timestamp", "value")))
            return self.DEFAULT_SCALAR_TAG if is_string else tag

    try:
        content = path.read_bytes()
        try:
            document = json.loads(content)  # PyYAML rejects JSON that is indented with tabs
        except ValueError:
            document = next(yaml.load_all(content, Loader), None)
    except OSError as error:
        raise AccelError(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        raise AccelError(f"{path} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    if not isinstance(document, (dict, type(None))):
        raise AccelError(f"{path} is not a YAML mapping")
    return document or {}


def _read_documents(kubeconfig: object) -> list[tuple[Section, Path | None]]:
    if kubeconfig and isinstance(kubeconfig, dict):
        return [(kubeconfig, None)]
    search_path = str(kubeconfig or os.environ.get("KUBECONFIG") or DEFAULT_PATH)
    names = [search_path] if os.path.exists(search_path) else search_path.split(os.pathsep)
    paths = [Path(os.path.abspath(os.path.expanduser(name))) for name in names if name]
    if not (existing := list(filter(os.path.exists, paths))):
        raise AccelError("the file does not exist" if kubeconfig else f"{search_path} does not exist")
    return [(read_document(path), path) for path in existing]


def _find_entry(documents: list[tuple[Section, Path | None]], kind: str, name: str) -> KubeconfigEntry:
    """The first file that defines `name` supplies the whole entry."""
    for document, path in documents:
        entries = _validate_value(document.get(f"{kind}s") or [], [{"name": object, kind: object}], f"{kind}s")
        matches = [entry for entry in entries if str(entry.get("name", "")) == name]
        if len(matches) > 1:
            raise AccelError(f"the {kind} {name!r} is defined more than once in one file")
        if matches:
            fields = _validate_value(matches[0].get(kind, {}), SCHEMAS[kind], kind)
            _resolve_paths(fields, path.parent if path else Path.cwd())
            return KubeconfigEntry(name, fields, path)
    return KubeconfigEntry(name, None)


def _resolve_paths(fields: Section, directory: Path) -> None:
    for field in filter(fields.get, PATH_FIELDS):
        fields[field] = os.path.normpath(directory / fields[field])
    if os.sep in (command := fields.get("exec", {}).get("command", "")):
        fields["exec"]["command"] = os.path.normpath(directory / command)


def _validate_value(value: Any, schema: Any, location: str) -> Any:
    """Return a copy of `value` without nulls and unknown fields."""
    expected_type: Any = schema if isinstance(schema, type) else type(schema)
    if not isinstance(value, expected_type):
        raise AccelError(f"{location} must be {TYPE_NAMES[expected_type]}")
    if isinstance(schema, list):
        return [_validate_value(item, schema[0], f"each item of {location}") for item in value]
    if isinstance(schema, dict):
        return {
            str(key): _validate_value(item, item_schema, f"{location}.{key}")
            for key, item in value.items()
            if item is not None and (item_schema := schema.get(key, schema.get(str)))
        }
    return value
