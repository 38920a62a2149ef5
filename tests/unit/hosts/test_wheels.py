"""Downloads from a fake index. Its wheels contain a few bytes in place of the executable."""

import hashlib
import io
import os
import subprocess
import sys
import threading
import zipfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from dsh_conformance.engine.job import resolve_required_hosts
from dsh_conformance.hosts.releases.installs import find_release
from dsh_conformance.hosts.releases.wheels import DISTRIBUTION_NAME, list_published_versions
from dsh_conformance.system.cache import get_cached_directory
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.platforms import EXE
from dsh_conformance.system.temp_scope import TempScope
from support.loopback import send_response

UNKNOWN_VERSION = "9.0.0-rc.1"
EXECUTABLE = b"the executable"
FETCH_SCRIPT = f"""
from dsh_conformance.engine.context import RunContext
with RunContext(None) as run_context:
    print(run_context.get_release("{UNKNOWN_VERSION}").command[0])
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DSH_CONFORMANCE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def publish(server, cache, monkeypatch, without_user_settings):
    """publish(version) lists a wheel, and returns its path on the server."""
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")

    def publish_wheel(version):
        stem = f"{DISTRIBUTION_NAME.replace('-', '_')}-{version}"
        with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
            archive.writestr(f"deepseek_harness_runtime/runtime/deepseek-harness-sdk-runtime-any-x64{EXE}", EXECUTABLE)
            metadata = f"Metadata-Version: 2.1\nName: {DISTRIBUTION_NAME}\nVersion: {version}\n"
            archive.writestr(f"{stem}.dist-info/METADATA", metadata)
            archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        path, page = f"/{stem}-py3-none-any.whl", f"/simple/{DISTRIBUTION_NAME}/"
        server.files[path] = wheel.getvalue()
        link = f'<a href="{path}#sha256={hashlib.sha256(wheel.getvalue()).hexdigest()}">{path[1:]}</a>'
        server.files[page] = server.files.get(page, b"<!DOCTYPE html>") + link.encode()
        return path

    return publish_wheel


def fetch_executable(version):
    with closing(TempScope.create_temporary()) as temp_scope:
        return Path(find_release(version, "", temp_scope).command[0])


def start_fetching(tmp_path):
    temp_env = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(tmp_path))
    return subprocess.Popen([sys.executable, "-c", FETCH_SCRIPT], env=os.environ | temp_env, stdout=subprocess.PIPE)


def test_concurrent_runs_download_once(publish, server, tmp_path):
    wheel = publish("9.0.0rc1")
    runs = [start_fetching(tmp_path) for _ in range(3)]
    (output,) = {run.communicate(timeout=120)[0] for run in runs}
    assert Path(os.fsdecode(output.strip())).read_bytes() == EXECUTABLE
    assert server.requests.count(wheel) == 1


def test_a_run_that_is_killed_mid_download_does_not_affect_the_next(publish, server, cache, tmp_path):
    wheel = publish("9.0.0rc1")
    content, is_partially_sent, is_killed = server.files[wheel], threading.Event(), threading.Event()

    def send_partially(handler):
        send_response(handler, content[:100], len(content))
        is_partially_sent.set()
        is_killed.wait(120)

    server.files[wheel] = send_partially
    with start_fetching(tmp_path) as run:
        assert is_partially_sent.wait(120)
        for process in (run, *psutil.Process(run.pid).children(recursive=True)):
            process.kill()
    is_killed.set()
    assert not (cache / "hosts" / UNKNOWN_VERSION).exists()
    server.files[wheel] = content
    assert fetch_executable(UNKNOWN_VERSION).read_bytes() == EXECUTABLE
    assert not list(cache.glob("hosts/*.partial"))


def test_a_wheel_that_is_not_the_official_one_is_discarded(publish, cache):
    publish("0.1.2rc1")
    with pytest.raises(InfrastructureError, match="is not the official wheel"):
        fetch_executable("0.1.2-rc.1")
    assert not list(cache.glob("hosts/*/*"))


def test_an_unknown_wheel_must_have_the_hash_that_the_index_lists(publish, server, cache):
    server.files[publish("9.0.0rc1")] += b"more"
    with pytest.raises(InfrastructureError, match="HASHES"):
        fetch_executable(UNKNOWN_VERSION)
    assert not list(cache.glob("hosts/*/*"))


def test_latest_is_the_newest_wheel_and_a_missing_one_names_the_others(publish):
    for version in ("0.9.0", "0.10.0a2", "0.10.0rc1", "0.0.0.dev0"):
        publish(version)
    list_published_versions.cache_clear()
    try:
        assert resolve_required_hosts(["latest"]) == {"0.10.0-rc.1": ""}
    finally:
        list_published_versions.cache_clear()
    with pytest.raises(InfrastructureError, match=r"these have one: 0\.9\.0, 0\.10\.0-alpha\.2, 0\.10\.0-rc\.1\."):
        fetch_executable(UNKNOWN_VERSION)


@pytest.mark.parametrize(
    ("change", "fill_count"),
    [(lambda file: os.utime(file, (1, 1)), 1), (lambda file: file.write_bytes(b"damaged"), 2), (Path.unlink, 2)],
    ids=["restored", "damaged", "deleted"],
)
def test_a_directory_is_filled_again_only_if_its_contents_changed(cache, change, fill_count):
    writes = []

    def fill(directory):
        writes.append((directory / "file").write_bytes(EXECUTABLE))

    change(get_cached_directory("entry", fill) / "file")
    assert (get_cached_directory("entry", fill) / "file").read_bytes() == EXECUTABLE
    assert len(writes) == fill_count
