import json
import time

import pytest
from ansible_collections.accel.k8s.plugins.module_utils._diagnostics.redaction import redact_bytes, redact_file


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GET https://ann:p@ss@mirror/x", "GET https://[redacted]@mirror/x"),
        ("https://bucket/d.run?X-Amz-Signature=1f failed", "https://bucket/d.run?[redacted] failed"),
        ("Authorization: Basic YW5uOnB3\nnext", "Authorization: [redacted]\nnext"),
        ("sent Bearer abcdef.0123456789", "sent Bearer [redacted]"),
        ("got eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiJrOHMifQ.c2ln-_ back", "got [redacted] back"),
        ("ro rd.iscsi.password=abc quiet", "ro rd.iscsi.password=[redacted] quiet"),
        ("AWS_SECRET_ACCESS_KEY='a b' run", "AWS_SECRET_ACCESS_KEY=[redacted] run"),
        ('{"auth": "a \\" b", "id": 1}', '{"auth": [redacted], "id": 1}'),
        ('msg="{\\"token\\":\\"a b\\"}"', 'msg="{\\"token\\":[redacted]}"'),
        ("    client-key-data: LS0tLS1C", "    client-key-data: [redacted]"),
        ("join --discovery-token abcdef.0123 --v 2", "join --discovery-token [redacted] --v 2"),
        (
            "-----BEGIN EC PRIVATE KEY-----\nMHcC\nAQEE\n-----END EC PRIVATE KEY-----\nnext",
            "-----BEGIN EC PRIVATE KEY-----[redacted]-----END EC PRIVATE KEY-----\nnext",
        ),
        ("-----BEGIN PRIVATE KEY-----\nMHcC", "-----BEGIN PRIVATE KEY-----[redacted]"),
    ],
)
def test_redact_bytes_masks_credential(text, expected):
    assert redact_bytes(text.encode()).decode() == expected


def test_redact_bytes_keeps_real_vendor_output(samples):
    patterns = ("nvidia/smi-text/*", "nvidia/kernel-log/*", "rdma/*.txt", "ascend/*.txt", "enflame/*.txt")
    paths = [path for pattern in patterns for path in samples.glob(pattern)]
    assert paths
    assert [path.name for path in paths if redact_bytes(path.read_bytes()) != path.read_bytes()] == []


@pytest.mark.parametrize("unit", [b"token", b"http://", b"eyJ", b"--", b'token="', b"a"])
def test_redact_bytes_is_fast_on_repetitive_line(unit):
    start_time = time.process_time()
    redact_bytes(unit * (20_000 // len(unit)))
    assert time.process_time() - start_time < 2


def test_redact_file_masks_environment_and_keeps_valid_json():
    config = {"custom": [{"env": {"LICENSE": "abc"}, "match": "^a$"}], "url": "https://u:p@h/", "token": 5}
    assert json.loads(redact_file("agent.json", json.dumps(config).encode())) == {
        "custom": [{"env": {"LICENSE": "[redacted]"}, "match": "^a$"}],
        "url": "https://[redacted]@h/",
        "token": "[redacted]",
    }


def test_redact_file_drops_malformed_json_only_if_it_has_environment():
    assert redact_file("agent.json", b'{"env": {"LICENSE": "abc"') is None
    assert redact_file("devices.json", b'{"cards": [') == b'{"cards": ['
