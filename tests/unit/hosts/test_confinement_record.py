"""What a host's confinement reports. No connection is made: the tests only ask the policy."""

import os
from contextlib import closing

import pytest

from dsh_conformance.hosts.confinement import HostConfinement
from dsh_conformance.hosts.home_directory import HomeDirectory
from dsh_conformance.hosts.releases.installs import Release
from dsh_conformance.system.confinement.policy import Destination, Refusal
from dsh_conformance.system.temp_scope import TempScope

BRIDGE_PORT = 4000


@pytest.fixture
def notices():
    return []


@pytest.fixture
def confinement(notices, tmp_path, monkeypatch):
    monkeypatch.setenv("DSH_CONFORMANCE_CACHE", str(tmp_path))
    with closing(TempScope.create_temporary()) as temp_scope:
        home = HomeDirectory(temp_scope, Release("0.0.0", (str(tmp_path / "dsh"),)), "base")
        yield HostConfinement(home, home.workspace, {}, BRIDGE_PORT, notices.append)


def test_a_look_up_by_the_c_library_is_refused_without_a_notice(confinement, notices):
    destinations = (Destination("127.0.0.1", port) for port in (BRIDGE_PORT, 53, 5432))
    assert [confinement.policy.check_connection(item, os.getpid()) for item in destinations] == [True, False, False]
    assert [(notice.kind, notice.message) for notice in notices] == [("connection", "127.0.0.1:5432")]


@pytest.mark.parametrize(
    ("error_text", "is_cause"),
    [
        ("sh: 1: cannot create /data/log: Permission denied", True),
        ("TypeError: x is not a function\n    at /data/log/index.js:1", False),
        ("could not open /data/log.txt", False),
    ],
)
def test_only_an_error_that_names_the_refused_path_is_explained(error_text, is_cause, confinement):
    confinement.record_refusal(refusal := Refusal("write", "/data/log"), "")
    assert confinement.find_cause(error_text) == (refusal if is_cause else None)
