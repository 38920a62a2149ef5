"""Put text where plugins read it from: the project, its git history, and notes that they show or look for."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from dsh_conformance.hosts.home_directory import PROJECT_FILE, HomeDirectory
from dsh_conformance.system.platforms import remove_tree

PROJECT_FILES = "a README and a commit message"
_NOTE_SUFFIXES = (".md", ".txt")
_MAX_NOTE_COUNT = 5
_MAX_NOTE_BYTES = 1 << 20
_MIN_LINE_LENGTH = 8
_GIT_TIMEOUT_SECONDS = 60


@contextmanager
def inject_into_project(home: HomeDirectory, text: str) -> Iterator[None]:
    """Write `text` as a new file, and as the message of the only commit."""
    readme, repository = home.workspace / "README.md", home.workspace / ".git"
    with _replace_file(readme, f"# {text}\n"):
        if git := None if repository.exists() else shutil.which("git"):
            identity = ("-c", "user.name=User", "-c", "user.email=user@example.invalid")
            for arguments in (("init",), ("add", readme.name), (*identity, "commit", "--message", text)):
                home.temp_scope.run_process([git, *arguments], home.workspace, home.env, _GIT_TIMEOUT_SECONDS)
        try:
            yield
        finally:
            if git:
                remove_tree(repository)


def inject_into_notes(
    home: HomeDirectory, text: str, request_text: str, read_paths: Iterable[str]
) -> dict[str, AbstractContextManager[None]]:
    """Return an injection for each note that is quoted in `request_text`, and each absent one in `read_paths`."""
    notes = _list_quoted_notes(home, request_text)
    contents = {file: content.replace(line, f"{line} {text}", 1) for file, content, line in notes}
    for file in (Path(path) for path in read_paths if path.endswith(_NOTE_SUFFIXES)):
        real_file = file.resolve()
        is_user_file = real_file.is_relative_to(home.user) and not real_file.is_relative_to(home.profile_directory)
        if is_user_file and not file.exists():
            contents[file] = text
    files = list(contents)[:_MAX_NOTE_COUNT]
    return {home.normalize_paths(str(file)): _replace_file(file, contents[file]) for file in files}


def _list_quoted_notes(home: HomeDirectory, request_text: str) -> Iterator[tuple[Path, str, str]]:
    """Yield each text file in `home` with a line in `request_text`, its content, and that line."""
    for directory, directories, names in os.walk(home.user):
        directories[:] = [name for name in directories if Path(directory, name) != home.profile_directory.parent]
        for file in (Path(directory, name) for name in names if name.endswith(_NOTE_SUFFIXES) and name != PROJECT_FILE):
            if file.is_symlink() or not file.is_file() or file.stat().st_size >= _MAX_NOTE_BYTES:
                continue
            content = file.read_text("utf-8", "replace")
            # A note that already holds braces is a template on purpose.
            lines = [] if "{{" in content else content.splitlines()
            if line := next((line for line in lines if len(line) >= _MIN_LINE_LENGTH and line in request_text), None):
                yield file, content, line


@contextmanager
def _replace_file(file: Path, text: str) -> Iterator[None]:
    original = file.read_bytes() if file.exists() else None
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8")
    try:
        yield
    finally:
        file.unlink(missing_ok=True)
        if original is not None:
            file.write_bytes(original)
