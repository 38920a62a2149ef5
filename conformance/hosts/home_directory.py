"""The directories and environment of a temporary user account, with a workspace and one DSH profile."""

import json
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from dsh_conformance.hosts.faults import find_plugin_location
from dsh_conformance.hosts.overlay import WEB_ARGUMENTS, Profile
from dsh_conformance.hosts.releases.installs import Release
from dsh_conformance.packages.npmrc import Settings
from dsh_conformance.packages.patches import Patch, read_patches, write_patches
from dsh_conformance.system.cache import get_cache_root
from dsh_conformance.system.platforms import INHERITED_VARIABLES, create_short_link
from dsh_conformance.system.temp_scope import TempScope
lazy from dsh_fakes.services import ServiceRegistry

PROJECT_FILE = "AGENTS.md"


class HomeDirectory:
    def __init__(self, parent: TempScope, release: Release, profile: Profile, *, set_dsh_home: bool = True) -> None:
        self.temp_scope = parent.create_child_scope()
        self.release = release
        self.profile: Profile = profile
        # Real users' paths have spaces and Chinese in them.
        self.user = self.temp_scope.root / "用户 a"
        self.dsh = self.user / ("dsh home" if set_dsh_home else ".dsh")
        self.workspace = self.user / "project"
        self.profile_directory = self.dsh / "profiles" / profile
        self.plugin_name = ""
        self.plugin_directory: Path | None = None
        self.open_ports: set[int] = set()
        """Loopback ports that this run opened for the host to reach."""
        self.services = ServiceRegistry()
        self.writable_directories: list[Path] = []
        """Those outside the home in which its later hosts may write."""
        self.on_refusal: Callable[[str], None] = lambda _: None
        """Receives the description of each action that confinement refuses."""
        self.arguments: tuple[str, ...] = WEB_ARGUMENTS if profile == "web" else ()
        self.transcript: list[str] = []
        self.registry_settings: Settings = {}
        """The registry settings of the installed plugins' own .npmrc files."""
        (temp_directory := self.temp_scope.root / "tmp").mkdir()
        self._temp_link = link = create_short_link(temp_directory)
        if link:
            self.temp_scope.cleanup_callbacks.append(lambda: link.unlink(missing_ok=True))
        directories = {
            **dict.fromkeys(("HOME", "USERPROFILE"), self.user),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP", "XDG_RUNTIME_DIR"), link or temp_directory),
            "XDG_CONFIG_HOME": self.user / ".config",
            "XDG_CACHE_HOME": self.user / ".cache",
            "XDG_DATA_HOME": self.user / ".local/share",
            "XDG_STATE_HOME": self.user / ".local/state",
            "APPDATA": self.user / "AppData/Roaming",
            "LOCALAPPDATA": self.user / "AppData/Local",
            **({"DSH_HOME": self.dsh} if set_dsh_home else {}),
        }
        for path in (*directories.values(), self.workspace, self.user / "Documents", self.profile_directory.parent):
            path.mkdir(parents=True, exist_ok=True)
        (self.workspace / PROJECT_FILE).write_text("Keep changes small.\n", "utf-8")
        self.env = {
            **{name: value for name, value in os.environ.items() if name.upper() in INHERITED_VARIABLES},
            **{name: str(directory) for name, directory in directories.items()},
            "DSH_TELEMETRY_DISABLED": "1",
            "NO_COLOR": "1",
            "NODE_COMPILE_CACHE": str(get_warm_cache_directory(release) / "compiled"),
            # The executable would unpack its native modules into every new home.
            "PKG_NATIVE_CACHE_PATH": str(get_warm_cache_directory(release) / "native"),
            # By default the host loads one more from the home, where it counts as the plugin's file.
            "NARB_NATIVE_CACHE_DIR": str(get_warm_cache_directory(release) / "native/addons"),
        }

    def set_plugin(self, plugin_name: str) -> None:
        """Attribute errors to the installed package `plugin_name`."""
        self.plugin_name = plugin_name
        self.plugin_directory = (self.profile_directory / "node_modules" / plugin_name).resolve()

    def set_release(self, release: Release) -> None:
        """Make later starts use the host `release`."""
        self.transcript.append(f"move to DSH {release.version}")
        old_cache, new_cache = (str(get_warm_cache_directory(item)) for item in (self.release, release))
        self.env = {name: value.replace(old_cache, new_cache) for name, value in self.env.items()}
        self.release = release

    @property
    def variables(self) -> dict[str, str]:
        """The values of `$NAME` in a contract."""
        service_urls = {name: service.url for name, service in self.services.items()}
        return {**self.env, "WORKSPACE": str(self.workspace), **service_urls}

    def has_extra_data(self, other: HomeDirectory) -> bool:
        """Whether DSH_HOME has a file or a patch that `other` lacks. Conversation logs are ignored."""
        return not self.dsh.is_dir() or bool(self._list_data() - other._list_data())

    def _list_data(self) -> set[tuple[Path, bytes]]:
        data = set()
        for directory, directories, names in os.walk(self.dsh):
            directories[:] = [name for name in directories if name not in ("node_modules", "sessions")]
            for file in (Path(directory, name) for name in names):
                data.add((file.relative_to(self.dsh), file.read_bytes() if file.name == self.patch_file.name else b""))
        return data

    @property
    def patch_file(self) -> Path:
        """The user's own patch layer, where saved settings go."""
        return self.profile_directory / "cordis.patch.yml"

    def read_patches(self) -> list[Patch]:
        return read_patches(self.patch_file.read_bytes()) if self.patch_file.exists() else []

    def add_patches(self, *patches: Patch) -> None:
        self.profile_directory.mkdir(exist_ok=True)
        write_patches(self.patch_file, [*self.read_patches(), *patches])

    def find_plugin_location(self, stack: str) -> str:
        return find_plugin_location(stack, self.plugin_directory)

    def normalize_paths(self, text: str) -> str:
        """Replace this run's paths with placeholders, and mask the web UI's login token."""
        paths = {".": self.plugin_directory, "$DSH_HOME": self.dsh, "~": self.user, "<scratch>": self.temp_scope.root}
        for placeholder, directory in (*paths.items(), ("<scratch>/tmp", self._temp_link)):
            for path_form in _list_path_forms(directory) if directory else ():
                text = text.replace(path_form, placeholder)
        return re.sub(r"([?&]token=)[\w.~%-]+", r"\1...", text)


def _list_path_forms(path: Path) -> tuple[str, ...]:
    """Return the URL, native, JSON-escaped and POSIX forms. The last three differ on Windows."""
    return path.as_uri(), str(path), json.dumps(str(path), ensure_ascii=False)[1:-1], path.as_posix()


def get_warm_cache_directory(release: Release) -> Path:
    """Return the directory of the host's compile and native module caches. It can be deleted at any time."""
    return get_cache_root() / "warm" / f"{release.version}-{zlib.crc32(repr(release.command).encode()):08x}"
