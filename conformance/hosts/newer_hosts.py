"""Choose a host for a plugin that claims only hosts newer than the default."""

import re
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from dsh_conformance.hosts.releases.versions import DEFAULT_HOST, KNOWN_HOSTS, get_version_key
from dsh_conformance.system.errors import InfrastructureError
lazy from dsh_conformance.hosts.releases.installs import find_release
lazy from dsh_conformance.hosts.releases.wheels import list_published_versions
lazy from dsh_conformance.hosts.version_check import list_accepted_versions
lazy from dsh_conformance.system.temp_scope import TempScope

_COMPARATOR = re.compile(r"(<=?|>=?|)\s*v?(\d+)(?:\.(\d+))?(?:\.(\d+))?(-(?:alpha|beta|rc)\.\d+)?[\w.+-]*")


def claims_only_newer_hosts(manifest: Mapping[str, Any]) -> bool:
    """The host's version check decides. The ranges are read only to choose the versions to ask it about."""
    bounds = _list_lower_bounds(manifest)
    if not any(map(_is_newer, bounds)):
        return False
    accepted = _list_accepted(manifest, [*KNOWN_HOSTS, *bounds])
    return bool(accepted) and all(map(_is_newer, accepted))


def fetch_newest_claimed_host(manifest: Mapping[str, Any]) -> str | None:
    """Download the newest host that `manifest` claims, and return its version. None if none can be downloaded."""
    with suppress(InfrastructureError), closing(TempScope.create_temporary()) as temp_scope:
        for version in reversed(_list_accepted(manifest, list(filter(_is_newer, list_published_versions())))):
            with suppress(InfrastructureError):
                return find_release(version, "", temp_scope).version
    return None


def _list_lower_bounds(manifest: Mapping[str, Any]) -> list[str]:
    fields = (manifest.get(key) for key in ("engines", "peerDependencies"))
    engines, peers = (field if isinstance(field, dict) else {} for field in fields)
    ranges = [engines.get("dsh"), *(peers[name] for name in peers if name.startswith("@deepseek-ai/dsh"))]
    bounds = []
    for operator, major, minor, patch, prerelease in _COMPARATOR.findall(" ".join(map(str, ranges))):
        if operator == ">":
            bounds += [f"{major}.{minor or 0}.{int(patch or 0) + (not prerelease)}", f"{major}.{int(minor or 0) + 1}.0"]
        elif not operator.startswith("<"):
            bounds.append(f"{major}.{minor or 0}.{patch or 0}{prerelease}")
    return bounds


def _list_accepted(manifest: Mapping[str, Any], versions: list[str]) -> list[str]:
    if not versions:
        return []
    with closing(TempScope.create_temporary()) as temp_scope:
        return list_accepted_versions(find_release(DEFAULT_HOST, "", temp_scope), manifest, versions, temp_scope)


def _is_newer(version: str) -> bool:
    return get_version_key(version) > get_version_key(DEFAULT_HOST)
