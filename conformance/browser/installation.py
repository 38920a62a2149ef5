"""Install a browser, and the fonts that screenshots need."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from dsh_conformance.browser.fonts import has_chinese_font
from dsh_conformance.browser.launch import BROWSER_VARIABLE, launch_browser
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.temp_scope import TempScope

_FONT_PACKAGES = ("fonts-noto-core", "fonts-noto-cjk", "fonts-noto-color-emoji")
_APT_UPDATE = ("apt-get", "update")
_APT_INSTALL = ("apt-get", "install", "-y", "--no-install-recommends")
_INSTALL_TIMEOUT_SECONDS = 900


class BrowserInfo(NamedTuple):
    version: str
    has_chinese_font: bool


def ensure_browser(temp_scope: TempScope, log: Callable[[str], object]) -> BrowserInfo:
    """Install a browser unless one already starts."""
    try:
        return _inspect_browser(temp_scope)
    except InfrastructureError:
        if os.environ.get(BROWSER_VARIABLE):
            raise
    log("Downloading Playwright's Chromium")
    if _try_command([sys.executable, "-m", "playwright", "install", "chromium", "--only-shell"]):
        with suppress(InfrastructureError):
            return _inspect_browser(temp_scope)
    if not _is_debian():
        raise InfrastructureError(
            "No browser could be installed. Install Chrome, Edge or Chromium, or run this where downloads work:\n"
            f"  {sys.executable} -m playwright install --with-deps --only-shell chromium"
        )
    if command := _install_or_get_command(("chromium-headless-shell", *_FONT_PACKAGES), log):
        raise InfrastructureError(f"No browser could be installed. Run:\n  {command}")
    return _inspect_browser(temp_scope)


def ensure_fonts(browser: BrowserInfo, log: Callable[[str], object]) -> None:
    """Only screenshots need them, so a failure to install them is no error."""
    if browser.has_chinese_font:
        return
    if not _is_debian():
        log("For screenshots with Chinese in them, install a font such as Noto Sans CJK.")
    elif command := _install_or_get_command(_FONT_PACKAGES, log):
        log(f"For screenshots with Chinese in them, run:\n  {command}")


def _install_or_get_command(packages: tuple[str, ...], log: Callable[[str], object]) -> str | None:
    """Install Debian's packages, or else return the command that would."""
    if os.access("/var/lib/dpkg", os.W_OK):
        log(f"Installing Debian's {', '.join(packages)}")
        _try_command([*_APT_UPDATE])  # This fails if one source is unreachable, which may not matter.
        if _try_command([*_APT_INSTALL, *packages]):
            return None
    return " ".join(["sudo", *_APT_UPDATE, "&&", "sudo", *_APT_INSTALL, *packages])


def _inspect_browser(temp_scope: TempScope) -> BrowserInfo:
    with launch_browser(temp_scope) as browser:
        return BrowserInfo(browser.version, has_chinese_font(browser))


def _is_debian() -> bool:
    """False for its derivatives: Ubuntu's package of that name is a snap."""
    with suppress(OSError):
        return platform.freedesktop_os_release()["ID"] == "debian"
    return False


def _try_command(command: list[str]) -> bool:
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    try:
        process = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_INSTALL_TIMEOUT_SECONDS
        )
    except OSError, subprocess.TimeoutExpired:
        return False
    return process.returncode == 0
