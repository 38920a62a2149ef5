"""Many plugins in one run: workers on this machine and on another, and shards."""

import base64
import contextlib
import hashlib
import json
import os
import socket
import subprocess
import sys

import psutil
import pytest

from dsh_conformance.engine.job import Options, Plan, create_jobs
from dsh_conformance.runner.job_queue import JobQueue
from dsh_conformance.runner.jobs import list_case_ids_by_job
from dsh_conformance.system.waiting import wait_until
from support.gate import COMMAND, read_report, run_cli
from support.plugins import write_plugin

ONLY_FILES = ("--only", "tarball/files")
ONLY_MOUNT = ("--only", "tarball/mount")


@pytest.fixture
def create_plugin(tmp_path):
    def create(name, *source, **fields):
        write_plugin(tmp_path / name, *source, name=name, **fields)
        return name

    return create


@pytest.fixture
def temp_env(tmp_path):
    """An environment with a temporary directory of its own, which must be left empty."""
    (directory := tmp_path / "tmp").mkdir()
    yield dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(directory))
    assert [file.name for file in directory.iterdir() if file.name != "node-compile-cache"] == []


def read_verdicts(tmp_path):
    return {run["target"]: run["verdict"] for run in read_report(tmp_path)["runs"]}


def is_alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


BLOCKING_SCRIPT = {
    "scripts": {"prepack": "node wait.cjs"},
    "files": {"wait.cjs": 'require("fs").writeFileSync("pid", String(process.pid)); setInterval(() => {}, 1000)'},
}


def wait_for_script_pid(directory):
    assert wait_until(lambda: (directory / "pid").exists() and (directory / "pid").stat().st_size, 120)
    return int((directory / "pid").read_bytes())


@contextlib.contextmanager
def start_cli(*arguments, cwd, env):
    with subprocess.Popen([*COMMAND, *arguments], cwd=cwd, env={**os.environ, **env}) as process:
        try:
            yield process
        finally:
            process.terminate()


@pytest.mark.host
@pytest.mark.exhaustive
def test_a_hang_a_crash_or_unbounded_output_does_not_affect_other_plugins(create_plugin, tmp_path, temp_env):
    names = [
        create_plugin("hangs", "export function apply() { for (;;); }"),
        create_plugin("crashes", "export function apply() { process.abort() }"),
        create_plugin("floods", 'export function apply() { for (;;) process.stderr.write("x".repeat(1 << 20)) }'),
        create_plugin("healthy"),
    ]
    process = run_cli(
        "check", *names, *ONLY_MOUNT, "-n2", cwd=tmp_path, env={**temp_env, "DSH_CONFORMANCE_TIMEOUT": "15"}
    )
    assert read_verdicts(tmp_path) == {"hangs": "fail", "crashes": "fail", "floods": "fail", "healthy": "pass"}
    assert [line[:5] for line in process.stdout.splitlines()[:4]] == ["[1/4]", "[2/4]", "[3/4]", "[4/4]"]
    assert (process.returncode, len(process.stdout) < 20_000) == (1, True)


def test_a_dead_worker_aborts_only_its_own_plugin(create_plugin, tmp_path, temp_env):
    names = [create_plugin("waits", **BLOCKING_SCRIPT), create_plugin("a"), create_plugin("b"), create_plugin("c")]
    with start_cli("check", *names, *ONLY_FILES, "-n2", cwd=tmp_path, env=temp_env) as process:
        script = psutil.Process(wait_for_script_pid(tmp_path / "waits"))
        workers = psutil.Process(process.pid).children(recursive=True)
        next(parent for parent in script.parents() if parent in workers and "-c" in parent.cmdline()[2:3]).kill()
        assert process.wait(300) == 3
    assert read_verdicts(tmp_path) == {"waits": "error", "a": "pass", "b": "pass", "c": "pass"}
    assert not is_alive(script.pid)


@pytest.mark.skipif(sys.platform == "win32", reason="terminate() cannot be caught there")
def test_an_interrupt_leaves_no_process_or_directory(create_plugin, tmp_path, temp_env):
    names = [create_plugin("a", **BLOCKING_SCRIPT), create_plugin("b", **BLOCKING_SCRIPT)]
    with start_cli("check", *names, *ONLY_FILES, "-n2", cwd=tmp_path, env=temp_env) as process:
        for name in names:
            wait_for_script_pid(tmp_path / name)
        descendants = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
        assert process.wait(60) == 130
    assert not any(is_alive(process.pid) for process in descendants)
    assert read_report(tmp_path)["error"] == "interrupted"


def test_a_wrong_target_does_not_stop_the_rest(create_plugin, tmp_path):
    (tmp_path / "junk.tgz").write_bytes(b"junk")
    process = run_cli("check", "junk.tgz", create_plugin("a"), *ONLY_FILES, "-n1", cwd=tmp_path)
    assert (process.returncode, read_verdicts(tmp_path)) == (2, {"junk.tgz": "error", "a": "pass"})


def test_workers_ignore_the_users_pytest_and_python_files(create_plugin, tmp_path):
    for name in ("conftest.py", "queue.py", "execnet.py"):
        (tmp_path / name).write_text("raise SystemExit('loaded')", "utf-8")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --nonsense", "utf-8")
    arguments = [
        sys.executable,
        "-P",
        *COMMAND[1:],
        "check",
        create_plugin("a"),
        create_plugin("b"),
        *ONLY_FILES,
        "-n2",
    ]
    assert (
        subprocess.run(arguments, cwd=tmp_path, env={**os.environ, "PYTEST_ADDOPTS": "--x"}, timeout=300).returncode
        == 0
    )


def test_one_plugin_does_not_load_xdist(create_plugin, tmp_path):
    process = run_cli(
        "check", create_plugin("a"), *ONLY_FILES, "-n4", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}
    )
    modules = {line.rpartition("|")[2].strip().partition(".")[0] for line in process.stderr.splitlines()}
    assert modules & {"pytest", "xdist", "execnet", "playwright", "hypothesis", "PIL"} == {"pytest"}


@pytest.mark.host
def test_a_finished_plugin_is_released(run_context, create_plugin, tmp_path):
    jobs = [job for name in "abc" for job in create_jobs(str(tmp_path / create_plugin(name)))]
    plan = Plan(jobs, Options(only=("tarball/mount",), output_directory=str(tmp_path / "out")))
    queue = JobQueue(run_context, plan, list_case_ids_by_job(plan))

    def run_and_list_resources(job_index):
        assert queue.get_next_event(job_index, "tarball/mount").run.verdict == "pass"
        return set(run_context.temp_scope.root.iterdir()), set(run_context.temp_scope.list_processes())

    first, second = run_and_list_resources(0), run_and_list_resources(1)
    assert second[0] <= first[0]
    assert second[1] <= first[1]


def test_shards_cover_each_plugin_once_and_merge(create_plugin, tmp_path):
    names = [create_plugin(name) for name in "abc"]
    for index, order in ((1, names), (2, names[::-1])):
        run_cli("check", *order, *ONLY_FILES, "-n1", "--shard", f"{index}/2", "--out", f"part{index}", cwd=tmp_path)
    assert run_cli("merge", "part1", "part2", cwd=tmp_path).returncode == 0
    assert [run["target"] for run in read_report(tmp_path)["runs"]] == names


@pytest.mark.parametrize(
    "arguments",
    [["--shard", "0/2"], ["--shard", "2/2"], ["-n", "many"], ["--tx", "popen"], ["--tx", "socket=127.0.0.1"]],
)
def test_wrong_options_are_usage_errors(create_plugin, tmp_path, arguments):
    assert run_cli("check", create_plugin("a"), *ONLY_FILES, *arguments, cwd=tmp_path).returncode == 2


SERVER_SOURCE = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver
socketserver.execmodel = model = get_execmodel("thread")
listening = socketserver.bind_and_listen(("127.0.0.1", 0), model)
print(listening.getsockname()[1], flush=True)
socketserver.startserver(listening)
"""


@pytest.fixture
def remote(tmp_path_factory):
    """execnet's socket server on loopback, in directories of its own."""
    directory = tmp_path_factory.mktemp("remote")
    env = {**os.environ, **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(directory))}
    with subprocess.Popen(
        [sys.executable, "-c", SERVER_SOURCE], cwd=directory, env=env, stdout=subprocess.PIPE
    ) as server:
        server.directory, server.spec = directory, f"socket=127.0.0.1:{int(server.stdout.readline())}"
        yield server
        server.kill()


@pytest.mark.host
def test_a_remote_worker_gets_the_plugin_and_returns_its_files(create_plugin, tmp_path, remote):
    names = [
        create_plugin(
            "says-where",
            """export function apply(ctx, config) {
              throw new Error(config.say + btoa(process.env.HOME.split("dshc-")[0]))
            }""",
            contract="config: {say: 'ran in '}",
        ),
        create_plugin("unbuilt", scripts={"prepack": "exit 1"}),
        create_plugin("healthy"),
    ]
    assert run_cli("check", *names, *ONLY_MOUNT, "--tx", remote.spec, cwd=tmp_path).returncode == 1
    failed, unbuilt, healthy = read_report(tmp_path)["runs"]
    assert f"ran in {base64.b64encode(f'{remote.directory}{os.sep}'.encode()).decode()}" in json.dumps(failed)
    assert (unbuilt["results"][0]["case"], unbuilt["verdict"], healthy["verdict"]) == ("tarball/pack", "fail", "pass")
    tarball = (tmp_path / "conformance-report" / healthy["plugin"]["tarball"]).read_bytes()
    assert hashlib.sha256(tarball).hexdigest() == healthy["plugin"]["sha256"]
    tracefile = (tmp_path / "conformance-report/coverage/lcov.info").read_text("utf-8")
    assert "SF:healthy/index.js\nFN:1,apply\nFNDA:1,apply\n" in tracefile
    remote.wait(60)
    assert not list(remote.directory.glob("dshc-*"))


def test_a_local_worker_takes_over_from_a_lost_remote_one(create_plugin, tmp_path, remote, temp_env):
    names = [create_plugin("waits", **BLOCKING_SCRIPT), create_plugin("a")]
    with start_cli("check", *names, *ONLY_FILES, "--tx", remote.spec, cwd=tmp_path, env=temp_env) as process:
        wait_for_script_pid(tmp_path / "waits")
        remote.kill()
        assert process.wait(300) == 3
    assert read_verdicts(tmp_path) == {"waits": "error", "a": "pass"}


def test_a_remote_worker_that_does_not_answer_is_reported(create_plugin, tmp_path):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        spec = f"socket=127.0.0.1:{reserved.getsockname()[1]}"
        process = run_cli("check", create_plugin("a"), *ONLY_FILES, "--tx", spec, cwd=tmp_path)
    assert (process.returncode, "could not be started or reached" in process.stderr) == (3, True)
