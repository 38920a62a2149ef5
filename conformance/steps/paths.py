"""The files that steps name. A contract can reach only its own directory and the temporary home."""

import base64
import json
import mimetypes
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dsh_conformance.contract.sources import File
from dsh_conformance.contract.variables import find_undefined_variable
from dsh_conformance.hosts.home import Home
from dsh_conformance.steps.errors import InvalidStepError
from dsh_conformance.steps.state import StepState
from dsh_conformance.system.platforms import remove_tree
from dsh_fakes.agent import Image

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_IMAGE_URL = re.compile(r"data:image/\w+;base64,((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)")


def resolve_path(home: Home, raw_path: str) -> Path:
    """A relative path starts at the workspace, and `~/` at the temporary home."""
    if name := find_undefined_variable(raw_path.replace(str(home.temp_scope.root), "")):
        raise InvalidStepError(f"{name} is not defined. $HOME, $DSH_HOME, $WORKSPACE and $XDG_CONFIG_HOME are.")
    path = home.user / raw_path[2:] if raw_path.startswith("~/") else home.workspace / raw_path
    root = home.temp_scope.root
    if root not in path.resolve().parents:
        raise InvalidStepError(
            f"{raw_path} is outside the temporary home. Start it with $HOME, $DSH_HOME or $WORKSPACE."
        )
    return path


def get_step_path(file: File) -> str:
    """Return the path of a setting's `file` as a step writes it."""
    variable, names = file.parts
    return "/".join([f"${variable or 'WORKSPACE'}", *names])


def write_files(home: Home, files: dict[str, Any]) -> None:
    for raw_path, content in files.items():
        path = resolve_path(home, raw_path)
        if content is None and path.is_dir() and not path.is_symlink():
            remove_tree(path)
        elif content is None:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
            image = _IMAGE_URL.fullmatch(text) if mimetypes.guess_type(path.name)[0] in _IMAGE_TYPES else None
            path.write_bytes(base64.b64decode(image[1]) if image else text.encode())


def read_attachments(state: StepState, paths: Sequence[str]) -> list[Any]:
    parts: list[Any] = []
    for raw_path in paths:
        path = _find_attachment(state, raw_path)
        data, media_type = base64.b64encode(path.read_bytes()).decode("ascii"), mimetypes.guess_type(path.name)[0]
        if media_type in _IMAGE_TYPES:
            parts.append(Image(data, media_type, path.name))
        else:
            parts.append(state.host.bridge.upload_file(path.name, data))
    return parts


def _find_attachment(state: StepState, raw_path: str) -> Path:
    if contract := state.session.plugin.contract.file:
        directory = contract.parent.resolve()
        candidate = (directory / raw_path).resolve()
        if candidate.is_relative_to(directory) and candidate.is_file():
            return candidate
    if not (path := resolve_path(state.session.home, raw_path)).is_file():
        raise InvalidStepError(f"there is no file {raw_path}, either next to the contract or in the workspace.")
    return path
