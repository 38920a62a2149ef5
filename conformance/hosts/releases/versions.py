"""The known host versions, and their differences. To add one, add its entry."""

import re

from msgspec import Struct

DEFAULT_HOST = "0.2.1-rc.2"

_VERSION = re.compile(r"(\d+)\.(\d+)\.(\d+)(?:-(alpha|beta|rc)\.(\d+))?")


class HostCapabilities(Struct, frozen=True, kw_only=True):
    wheels: dict[str, str]
    """The SHA-256 of the official wheel for each platform."""
    has_version_check: bool = True
    """Whether the host rejects a plugin whose version ranges exclude it."""
    exits_on_broken_row: bool = False
    """Whether the host exits if a row fails or waits. Newer hosts continue without the row."""
    broken_rows: tuple[str, ...] = ()
    """Rows that cannot load from the published executable, and are disabled."""
    nested_packages: dict[str, str] = {}
    """Packages that the web profile cannot import, and the package under which the executable nests each."""
    omits_file_types: bool = False
    """The executable lists its embedded directories without file types, so the web profile finds no preset."""
    wheel_has_web_ui: bool = True
    """False if the executable hides its own clients from the page, which then cannot start."""
    rejects_worker_urls: bool = False
    """The executable cannot start the worker that migrates an older host's conversations."""
    welcome_notice: str = ""


KNOWN_HOSTS = {
    "0.2.1-rc.2": HostCapabilities(
        broken_rows=("office-to-pdf",),
        nested_packages={"@deepseek-ai/dsh-host-directory-picker": "@deepseek-ai/dsh-host-directory-picker-browse"},
        rejects_worker_urls=True,
        welcome_notice="2026-09-28.1",
        wheels={
            "macosx_14_0_arm64": "96a173abd14141d5328a78791b69729cbfe22fa3e9daf1dc2600d0daa4d6bb28",
            "macosx_14_0_x86_64": "80614eee24916ce97d692baf8aed3ba146ed00fc2155d266cb0ede98d9354139",
            "manylinux_2_28_aarch64": "71ed869e3e9a0e3ea398521730889d2d7e154767834165f1553755818e3f2a78",
            "manylinux_2_28_x86_64": "0a0a4eb85a22cd9339972e6a5ced77a27ec791353a5b220e3e10b8cdbbdeca39",
            "win_amd64": "d38c18f5117859feedaaa791a0eea37b8644bc187118e7e6f3afa231a5381cb7",
        },
    ),
    "0.1.5-rc.1": HostCapabilities(
        has_version_check=False,
        exits_on_broken_row=True,
        omits_file_types=True,
        wheel_has_web_ui=False,
        rejects_worker_urls=True,
        wheels={
            "macosx_14_0_arm64": "65f20c541a499f08c36ac3bfdafce350ca8c7cc23488c1faf4d9b9524b547156",
            "macosx_14_0_x86_64": "c94e6b7f6339a79fea47cba2d841976d87faabab1fb35e7bb9609d8cde9238d5",
            "manylinux_2_28_aarch64": "32b7bb7887ea89f12462274d1b21acfafb00d38d94e11a5d7122492f185e4f85",
            "manylinux_2_28_x86_64": "ad877237382baff4628969a9ebdbfe38486d971b7987c032d0e29775759b5229",
            "win_amd64": "d031a5ab4919c572fd7e48c7ef19ec8b1896e93d93c44b0937bb958c528f8acf",
        },
    ),
    "0.1.2-rc.1": HostCapabilities(
        has_version_check=False,
        exits_on_broken_row=True,
        omits_file_types=True,
        wheel_has_web_ui=False,
        wheels={
            "macosx_14_0_arm64": "2cac2256cdebfda726c3378e24f4be31c0847aece7f2a7eb5a8523559f6b5894",
            "manylinux_2_28_aarch64": "5052ca9fea2304e28d82a71012a32e7d2399322e1884a065cb08cf5bc57f017f",
            "manylinux_2_28_x86_64": "670d8af06845cc2fc16738f1b030375321f3f8268837152aa3100e14a7b9887d",
            "win_amd64": "390bd8cd5f8700fc609c58e1ccb78091d5c8c6e11c21656e284e0f68da0e148f",
        },
    ),
}


def is_version(text: str) -> bool:
    return bool(_VERSION.fullmatch(text))


def get_version_key(version: str) -> tuple[int, int, int, str, int]:
    """Sorts the oldest first, and a final release after its alpha, beta and rc."""
    major, minor, patch, stage, number = _VERSION.findall(version)[0]
    return int(major), int(minor), int(patch), stage or "stable", int(number or 0)


def get_nearest_known_version(version: str) -> str:
    """The newest known version that is not newer than this one, or else the oldest."""
    older = [known for known in KNOWN_HOSTS if get_version_key(known) <= get_version_key(version)]
    return max(older, key=get_version_key, default=min(KNOWN_HOSTS, key=get_version_key))


def get_capabilities(version: str) -> HostCapabilities:
    return KNOWN_HOSTS[get_nearest_known_version(version)]
