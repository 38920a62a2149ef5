"""Installing a browser and fonts, with the installers replaced."""

import pytest

from dsh_conformance.browser import installation, launch
from dsh_conformance.system.errors import InfrastructureError

WITHOUT_FONTS = installation.BrowserInfo("150", has_chinese_font=False)


@pytest.fixture
def stub_installers(monkeypatch):
    """There is no browser until a command that contains `working_command` runs. Returns the list of commands run."""

    def prepare(*, working_command, is_debian=True, is_root=True):
        commands = []

        def inspect_browser(_temp_scope):
            if not any(working_command in line for line in commands):
                raise InfrastructureError("No browser was found.")
            return WITHOUT_FONTS

        monkeypatch.delenv(launch.BROWSER_VARIABLE, raising=False)
        monkeypatch.setattr(installation, "_inspect_browser", inspect_browser)
        monkeypatch.setattr(
            installation,
            "_try_command",
            lambda command: commands.append(" ".join(command)) or working_command in commands[-1],
        )
        monkeypatch.setattr(installation, "_is_debian", lambda: is_debian)
        monkeypatch.setattr(installation.os, "access", lambda *_: is_root)
        return commands

    return prepare


def test_playwrights_download_comes_first(stub_installers):
    commands = stub_installers(working_command="playwright install")
    assert installation.ensure_browser(None, print).version == "150"
    assert len(commands) == 1


def test_root_on_debian_gets_chromium_and_fonts(stub_installers):
    commands = stub_installers(working_command="apt-get install")
    assert installation.ensure_browser(None, print).version == "150"
    assert {"chromium-headless-shell", "fonts-noto-cjk"} <= set(commands[-1].split())


@pytest.mark.parametrize(
    ("is_debian", "expected_command"),
    [(True, "sudo apt-get install -y .* chromium"), (False, "playwright install --with-deps")],
)
def test_a_user_without_root_on_debian_gets_the_command(stub_installers, is_debian, expected_command):
    commands = stub_installers(working_command="nothing", is_debian=is_debian, is_root=False)
    with pytest.raises(InfrastructureError, match=expected_command):
        installation.ensure_browser(None, print)
    assert not any("apt-get" in line for line in commands)


@pytest.mark.parametrize("is_root", [True, False])
def test_missing_fonts_are_installed_or_named(stub_installers, is_root):
    commands, messages = stub_installers(working_command="fonts-noto-cjk", is_root=is_root), []
    installation.ensure_fonts(WITHOUT_FONTS, messages.append)
    assert any("fonts-noto-cjk" in line for line in commands) == is_root
    assert ("sudo apt-get install" in messages[-1]) != is_root


def test_a_named_browser_is_never_replaced(monkeypatch):
    monkeypatch.setenv(launch.BROWSER_VARIABLE, "no-such-browser")
    with pytest.raises(InfrastructureError, match="which is not a program"):
        installation.ensure_browser(None, print)
