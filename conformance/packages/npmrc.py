"""The user's registry settings, exported to a temporary home in which none of their files is found.

Credentials are never written to a file. They reach the package manager in the environment of its process only.
"""

import base64
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec import Struct
from ruamel.yaml import YAML

Settings = dict[str, list[str]]

_PUBLIC_VARIABLE = re.compile(r"(https?|all|no)_proxy|node_extra_ca_certs|ssl_cert_(file|dir)", re.I)
_GIT_VARIABLE = re.compile(r"git_(ssl_\w+|ssh\w*|config_\w+)|ssh_auth_sock", re.I)
_REGISTRY_KEY = re.compile(r"(@[^:]+:)?registry|//.+")
_NETWORK_KEY = re.compile(
    rf"{_REGISTRY_KEY.pattern}|(https?-)?proxy|no-?proxy|ca(\[\])?|cafile|cert|key|strict-ssl|local-address"
    r"|(prefer-)?offline|fetch-[\w-]+"
)
# Some registries take the token as a segment of their URL.
_CREDENTIAL_KEY = re.compile(rf"key|{_REGISTRY_KEY.pattern}")
_USERINFO = re.compile(r"(?<=://)([^/\s]*)@")
_SETTING = re.compile(r"^\s*([^\s;#=]+)\s*=\s*(.*?)\s*$", re.M)
_REFERENCE = re.compile(r"\$\{(\w+)(?:\?|:?-([^}]*))?\}")
_SHORT_TIMEOUTS = {"fetch-retries": ["1"], "fetch-retry-mintimeout": ["1000"], "fetch-timeout": ["20000"]}
# pnpm reads these from the environment only.
_NOT_IN_FILES = re.compile(r"(prefer-)?offline|fetch-[\w-]+")
_BUILT_IN_REGISTRY = re.compile(r"https://(registry\.npmjs\.org|npm\.jsr\.io)/")


class ManagerConfig(Struct):
    """What npm and pnpm report. Both withhold credentials, so the files that they name are read as well."""

    npm_values: dict[str, Any]
    pnpm_values: dict[str, Any]
    pnpm_config_file: Path | None


def merge_settings(config: ManagerConfig, plugin_settings: Settings) -> Settings:
    """Merge the network settings. Later sources win: npm, pnpm, the project, `plugin_settings`, the environment."""
    settings = _SHORT_TIMEOUTS | _convert_values({"registry": config.npm_values.get("registry")})
    for npmrc in _list_npm_files(config):
        settings |= _read_npmrc(npmrc)
    if file := config.pnpm_config_file:
        # pnpm 10 and earlier keep their settings in `rc`.
        settings |= _read_npmrc(file.with_name("rc")) | _read_npmrc(file.with_name("auth.ini"))
        if file.suffix == ".yaml" and config.pnpm_values and file.is_file():
            settings |= _convert_values(YAML(typ="safe", pure=True).load(file) or {})
    for key, values in _convert_values(config.pnpm_values).items():
        # pnpm reports a proxy's URL without its credentials.
        if _normalize_url(values[-1]) != _normalize_url(settings.get(key, [""])[-1]):
            settings[key] = values
    settings |= _read_npmrc(_find_project_npmrc(Path.cwd())) | plugin_settings | _read_environment()
    network_keys = filter(_NETWORK_KEY.fullmatch, settings)
    settings = {_expand_variables(key): [*map(_expand_variables, settings[key])] for key in network_keys}
    if cafile := settings.get("cafile"):
        settings["cafile"] = [Path(cafile[-1]).expanduser().resolve().as_posix()]
    return _extract_url_credentials(settings)


def export_settings(settings: Settings, npmrc: Path, *, with_credentials: bool) -> dict[str, str]:
    """Write `settings` to `npmrc`, and return the variables that make npm or pnpm follow them."""
    variables = {name: value for name, value in os.environ.items() if _PUBLIC_VARIABLE.fullmatch(name)}
    if with_credentials:
        variables |= {name: value for name, value in os.environ.items() if _GIT_VARIABLE.fullmatch(name)}
        variables.setdefault("GIT_CONFIG_GLOBAL", str(Path.home() / ".gitconfig"))
    else:
        variables = {name: _USERINFO.sub("", value) for name, value in variables.items()}
        public_keys = (key for key in settings if not _CREDENTIAL_KEY.fullmatch(key))
        settings = {key: [_USERINFO.sub("", value) for value in settings[key]] for key in public_keys}
    lines: list[str] = []
    for key, values in settings.items():
        if _NOT_IN_FILES.fullmatch(key):
            variables[f"pnpm_config_{key.replace('-', '_')}"] = values[-1]
        for value in values:
            if _CREDENTIAL_KEY.fullmatch(key) or _USERINFO.search(value):
                name = f"CONFORMANCE_CREDENTIAL_{len(lines)}"
                variables[name] = value
                lines.append(f"{key}=${{{name}}}\n")
            else:
                lines.append(f"{key}={json.dumps(value) if '\n' in value else value}\n")
    npmrc.write_text("".join(lines), "utf-8")
    return {**variables, "NPM_CONFIG_USERCONFIG": str(npmrc)}


def read_plugin_registries(plugin_directory: Path) -> Settings:
    """Read the registry settings of a plugin that is checked from elsewhere. It is untrusted: no variable expands."""
    npmrc = _find_project_npmrc(plugin_directory)
    if npmrc == _find_project_npmrc(Path.cwd()):
        return {}
    settings = _read_npmrc(npmrc)
    registry_keys = (key for key in settings if _REGISTRY_KEY.fullmatch(key) and not key.endswith(":tokenHelper"))
    return {key: settings[key] for key in registry_keys if "${" not in f"{key}{settings[key]}"}


def _list_npm_files(config: ManagerConfig) -> list[Path]:
    """List npm's global and user files. npm withholds a path that resembles a token, such as one with a UUID."""
    paths = {key: values[-1] for key, values in _read_environment().items()} | config.npm_values
    user_file = Path(paths.get("userconfig") or Path.home() / ".npmrc")
    prefix = paths.get("prefix") or _read_npmrc(user_file).get("prefix", [""])[-1]
    global_file = paths.get("globalconfig") or (prefix and Path(_expand_variables(prefix), "etc/npmrc").expanduser())
    return [Path(global_file), user_file] if global_file else [user_file]


def _find_project_npmrc(directory: Path) -> Path:
    """Find the nearest .npmrc that has a package.json beside it: the package's own, or its workspace's."""
    projects = (directory, *(parent for parent in directory.parents if (parent / "package.json").is_file()))
    files = (project / ".npmrc" for project in projects)
    return next((file for file in files if file.is_file()), directory / ".npmrc")


def _read_npmrc(file: Path) -> Settings:
    settings: Settings = {}
    for key, value in _SETTING.findall(file.read_text("utf-8-sig", "replace")) if file.is_file() else ():
        settings.setdefault(key, []).append(_parse_ini_value(value))
    return settings


def _parse_ini_value(text: str) -> str:
    if len(text) < 2 or text[0] not in "\"'" or text[-1] != text[0]:
        return re.sub(r"\s+[;#].*", "", text)
    try:
        return str(json.loads(text))
    except ValueError:
        return text[1:-1]


def _convert_values(values: Mapping[str, Any]) -> Settings:
    """Convert JSON or YAML settings, such as `strictSsl: false`, to npmrc settings. Built-in registries are omitted."""
    settings: Settings = {}
    for name, value in values.items():
        key = name if name.startswith("@") else re.sub(r"[A-Z]", lambda match: f"-{match[0].lower()}", name)
        if isinstance(value, list) and key == "ca":
            settings["ca[]"] = value
        elif isinstance(value, str | int) and not name.startswith("//"):
            text = value if isinstance(value, str) else json.dumps(value)
            if text and not _BUILT_IN_REGISTRY.fullmatch(text):
                settings[key] = [text]
    return settings


def _read_environment() -> Settings:
    """Read npm's variables and then pnpm's, so that pnpm's win."""
    settings: Settings = {}
    for name in sorted(os.environ, key=str.lower):
        if (match := re.fullmatch(r"p?npm_config_(.+)", name, re.I)) and os.environ[name]:
            key = match[1] if match[1].startswith("//") else match[1].lower().replace("_", "-")
            settings[key] = [os.environ[name]]
    return settings


def _expand_variables(text: str) -> str:
    return _REFERENCE.sub(lambda match: os.environ.get(match[1]) or match[2] or "", text)


def _normalize_url(url: str) -> str:
    return _USERINFO.sub("", _expand_variables(url)).rstrip("/")


def _extract_url_credentials(settings: Settings) -> Settings:
    """Move `user:password@` from each registry URL to an `_auth` setting, because pnpm writes the URL to files."""
    result = dict(settings)
    for key, values in settings.items():
        if key.endswith("registry") and (userinfo := _USERINFO.search(values[-1])):
            url = f"{_normalize_url(values[-1])}/"
            result[key] = [url]
            result[f"{url.partition(':')[2]}:_auth"] = [base64.b64encode(unquote(userinfo[1]).encode()).decode()]
    return result
