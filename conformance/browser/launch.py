"""Find and launch a browser."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy from playwright.sync_api import Browser, Error, Playwright, sync_playwright

from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.temp_scope import SCOPE_VARIABLE, TempScope

BROWSER_VARIABLE = "DSH_CONFORMANCE_BROWSER"

# A full browser builds its toolbar for every tab, even when headless.
_HEADLESS_SHELLS = ("chromium-headless-shell", "chrome-headless-shell")
_COMMANDS = ("google-chrome-stable", "google-chrome", "microsoft-edge-stable", "microsoft-edge")
_MAC_APPS = ("Google Chrome", "Microsoft Edge", "Chromium")
_WINDOWS_PROGRAMS = ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")

_ARGUMENTS = (
    # No name resolves, so neither the page nor the browser itself can reach the network.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    # The same pixels in every run, whatever the graphics card and the order of painting.
    "--disable-gpu",
    "--disable-partial-raster",
    "--disable-skia-runtime-opts",
    "--disable-lcd-text",
    "--font-render-hinting=none",
)


def list_browser_paths() -> list[str]:
    """Return the browser that BROWSER_VARIABLE names, or else each Chrome, Edge and Chromium on this machine."""
    if name := os.environ.get(BROWSER_VARIABLE):
        if not (path := shutil.which(name)):
            raise InfrastructureError(f"{BROWSER_VARIABLE} names {name}, which is not a program.")
        return [path]
    roots = filter(None, map(os.environ.get, ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")))
    candidates = [
        *_HEADLESS_SHELLS,
        *_COMMANDS,
        *("chromium", "chromium-browser"),
        *(f"/Applications/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS),
        *(str(Path(root, program)) for root in roots for program in _WINDOWS_PROGRAMS),
    ]
    return list(dict.fromkeys(filter(None, map(shutil.which, candidates))))


@contextmanager
def launch_browser(temp_scope: TempScope) -> Iterator[Browser]:
    """Launch a headless browser, usable only on the calling thread. It ends with `temp_scope` at the latest."""
    candidates = list_browser_paths()
    with sync_playwright() as playwright:
        browser = _launch_first(playwright, candidates, temp_scope)
        try:
            yield browser
        finally:
            with suppress(Error):
                browser.close()


def _launch_first(playwright: Playwright, candidates: list[str], temp_scope: TempScope) -> Browser:
    # Even with a profile of its own, Chromium writes to the user's configuration directory.
    env = os.environ | dict.fromkeys(("XDG_CONFIG_HOME", SCOPE_VARIABLE), str(temp_scope.root))
    reasons = []
    # With no path, Playwright starts its own download.
    for path in candidates if os.environ.get(BROWSER_VARIABLE) else [*candidates, None]:
        try:
            return playwright.chromium.launch(executable_path=path, args=_ARGUMENTS, env={**env}, timeout=60_000)
        except Error as error:
            if "Executable doesn't exist" not in error.message:
                reasons.append(f"{path or 'The downloaded browser'} does not start: {error.message.splitlines()[0]}.")
    fix = f"Run `dsh-conformance setup`, or set {BROWSER_VARIABLE} to Chrome, Edge or Chromium."
    raise InfrastructureError(f"{' '.join(reasons) or 'No browser was found.'} {fix}")
