"""Finds the library packages that an installation from an older package set does not include.

Every scan calls this, so it reads only the two records and does not import the driver backends.
"""

from __future__ import annotations

import re

from .._errors import AccelError
from .._host import Host
from .._packages import record as package_record
from .._registry.spec import VENDOR_SPECS
from .record import DriverRecord, read_records


def find_missing_packages(host: Host) -> list[str]:
    return [name for vendor in VENDOR_SPECS for name in find_missing_vendor_packages(host, vendor)]


def find_missing_vendor_packages(host: Host, vendor: str) -> list[str]:
    """Return an empty list unless the driver of `vendor` was installed from the distribution's package set."""
    if not (library_packages := VENDOR_SPECS[vendor].driver_library_packages):
        return []
    try:
        record = read_records(host).get(vendor, DriverRecord())
        requested = package_record.read_records(host).get(f"driver-{vendor}", package_record.PackageRecord()).named
    except AccelError:  # an unreadable record must not fail the scan; the steps that change packages report it
        return []
    if record.method != "packages" or record.source or record.is_unfinished:
        return []
    expected = [
        match.expand(template)
        for pattern, templates in library_packages.items()
        for match in (re.fullmatch(pattern, name) for name in requested)
        if match
        for template in templates
    ]
    return [name for name in expected if name not in requested]
