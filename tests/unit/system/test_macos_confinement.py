"""The Seatbelt profile. On macOS the self-test decides whether it works."""

import subprocess
import sys
from pathlib import PurePosixPath

import pytest

from dsh_conformance.system.confinement import macos
from dsh_conformance.system.confinement.policy import Policy

POLICY = Policy(
    writable=(PurePosixPath('/private/tmp/用户 "a\\'),),
    hidden=(PurePosixPath("/Users/me"),),
    readable=(PurePosixPath("/Users/me/.nvm"),),
    check_connection=lambda *_: False,
    list_own_ports=tuple,
    list_own_pids=tuple,
    on_refusal=lambda *_: None,
)
WRITABLE = r'(subpath "/private/tmp/用户 \"a\\")'


def test_file_rules_only_deny_and_escape_their_paths():
    write_rule, read_rule = (rule for rule in macos.build_rules(POLICY, ()).splitlines() if " file-" in rule)
    assert write_rule.startswith(
        f'(deny file-write* (require-all (require-not {WRITABLE}) (require-not (subpath "/dev/'
    )
    assert read_rule == (
        f'(deny file-read-data (require-all (subpath "/Users/me") (require-not {WRITABLE})'
        ' (require-not (subpath "/Users/me/.nvm")) (require-not (literal "/private/tmp"))'
        ' (require-not (literal "/private")) (require-not (literal "/"))))'
    )


def test_a_foreign_port_is_denied_after_loopback_is_allowed():
    assert [rule for rule in macos.build_rules(POLICY, {5432}).splitlines() if "network" in rule] == [
        "(deny network-outbound)",
        '(allow network-outbound (remote ip "localhost:*"))',
        f"(allow network-outbound (remote unix-socket {WRITABLE}))",
        '(deny network-outbound (remote ip "localhost:5432"))',
    ]


def test_listening_ports_are_read_from_netstat():
    output = """Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  127.0.0.1.50001        127.0.0.1.5432         ESTABLISHED
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp46      0      0  *.3000                 *.*                    LISTEN
tcp6       0      0  ::1.631                *.*                    LISTEN
udp4       0      0  *.5353                 *.*
udp4       0      0  *.*                    *.*
"""
    assert macos.parse_listening_ports(output) == {5432, 3000, 631, 5353}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_the_shim_appends_the_rules_to_the_hosts_profile(monkeypatch):
    monkeypatch.setattr(macos, "SANDBOX_EXEC", "printf %s:")
    rules = '(deny file-write* (literal "/it\'s $HOME"))'
    command = ["sh", "-c", macos.build_shim(rules), "shim"]
    assert subprocess.check_output([*command, "-p", "(a)", "--", "b c"], text=True) == f"-p:(a)\n{rules}:--:b c:"
    assert subprocess.run([*command, "-f", "file", "true"], capture_output=True).returncode == 64
