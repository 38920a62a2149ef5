"""Give the source directories their installed names in an editable install."""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LinkInstalledNames(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            return
        links = Path(self.root, ".links")
        links.mkdir(exist_ok=True)
        for directory in ("conformance", "fakes", "reports"):
            link = links / f"dsh_{directory}"
            if link.exists():
                continue
            if sys.platform == "win32":
                import _winapi

                # A junction needs no administrator rights.
                _winapi.CreateJunction(str(Path(self.root, directory)), str(link))
            else:
                link.symlink_to(Path("..", directory))
