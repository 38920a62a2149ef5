"""The build scripts of a profile's packages, as pnpm records them and as the host's plugin manager approves them."""

import json
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

MODULES_FILE = "node_modules/.modules.yaml"
"""pnpm's record of an installation. The pinned version writes it as JSON."""
_POLICY_FILE = "pnpm-workspace.yaml"
_REGISTRY_VERSION = re.compile(r"(?<=.)@\d[^:]*$")


def list_unbuilt_packages(profile_directory: Path) -> list[str]:
    """List the NAME@VERSION of each installed package whose build script has not run."""
    file = profile_directory / MODULES_FILE
    modules = json.loads(file.read_bytes()) if file.is_file() else {}
    packages = (*(modules.get("ignoredBuilds") or ()), *(modules.get("pendingBuilds") or ()))
    # The other entries are project directories.
    return sorted({package for package in packages if "@" in package})


def has_approved_builds(profile_directory: Path) -> bool:
    return bool(_read_mapping(profile_directory / _POLICY_FILE).get("allowBuilds"))


def approve_builds(profile_directory: Path, packages: list[str]) -> None:
    """Save the approval of `packages` in the profile. No script runs yet."""
    policy = _read_mapping(profile_directory / _POLICY_FILE)
    approvals = {_REGISTRY_VERSION.sub("", package): True for package in packages}
    policy["allowBuilds"] = (policy.get("allowBuilds") or {}) | approvals
    YAML(typ="safe", pure=True).dump(policy, profile_directory / _POLICY_FILE)


def _read_mapping(file: Path) -> dict[str, Any]:
    return (YAML(typ="safe", pure=True).load(file) or {}) if file.is_file() else {}
