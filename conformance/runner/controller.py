"""The controlling side of pytest-xdist: start workers, assign whole plugins to them, and survive their crashes."""

import math
import os
import threading
from collections.abc import Generator
from dataclasses import replace
from typing import Any

import execnet
import msgspec
import pytest
from xdist.remote import Producer
from xdist.scheduler import LoadScopeScheduling
from xdist.workermanage import WorkerController

from dsh_conformance.engine.context import RunContext
from dsh_conformance.engine.scheduler import get_default_thread_count
from dsh_conformance.runner.collection import parse_node_id
from dsh_conformance.runner.reporter import Reporter
from dsh_conformance.runner.transfer import check_remote_support, serve_archives
from dsh_conformance.runner.worker import WorkerConfig, get_code_digest
from dsh_conformance.system.errors import InfrastructureError, UsageError
from dsh_conformance.system.temp_scope import TempScope

_HANDSHAKE_TIMEOUT_SECONDS = 120
_WORKER_PLUGINS = ("-pxdist", "-pdsh_conformance.runner.worker")
_LOCAL_HANDSHAKE = "import os; channel.send(os.getpid())"
_REMOTE_HANDSHAKE = """
from dsh_conformance.runner.run import isolate_pytest
from dsh_conformance.runner.worker import get_code_digest
channel.send((get_code_digest(), isolate_pytest()))
"""


class PluginScheduling(LoadScopeScheduling):  # type: ignore[misc]
    """A worker keeps all of a plugin's cases: they share fixtures, and every host must get the same tarball."""

    def __init__(self, config: pytest.Config, reporter: Reporter) -> None:
        super().__init__(config, Producer("scheduler", enabled=False))
        self._targets = [repr(job.target) for job in reporter.plan.jobs]
        self._reporter = reporter

    def _split_scope(self, nodeid: str) -> str:
        return self._targets[parse_node_id(nodeid)[0]]

    def remove_node(self, node: WorkerController) -> None:
        """Abort the plugin that a dead worker was running. xdist would reassign it, and it could crash every worker."""
        workload = self.assigned_work[node]
        if current_scope := next((scope for scope, tests in workload.items() if not all(tests.values())), None):
            for node_id, is_done in workload.pop(current_scope).items():
                if not is_done:
                    self._reporter.abort_job(*parse_node_id(node_id), "the worker process for this plugin exited")
        super().remove_node(node)


class XdistController:
    def __init__(self, shared: RunContext, reporter: Reporter, local_count: int, remotes: tuple[str, ...]) -> None:
        self._shared, self._plan, self._reporter = shared, reporter.plan, reporter
        if remotes:
            check_remote_support(self._plan)
        self._specs = ["popen"] * local_count + [_parse_remote_spec(remote) for remote in remotes]
        self._thread_count = max(2, math.ceil(get_default_thread_count() / max(1, local_count)))
        self._scopes: dict[str, TempScope] = {}

    def build_arguments(self) -> list[str]:
        scheduling = ("--dist=loadscope", "--no-loadscope-reorder", f"--max-worker-restart={len(self._plan.jobs)}")
        return ["-pxdist", *scheduling, *(f"--tx={spec}" for spec in self._specs)]

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None]:
        try:
            return (yield)
        except (OSError, EOFError, execnet.HostNotFound) as error:
            raise InfrastructureError(f"a worker could not be started or reached: {error}") from None

    def pytest_xdist_setupnodes(self, config: pytest.Config) -> None:
        self._config = config
        self._local_arguments = [*config.invocation_params.args, *_WORKER_PLUGINS]
        # A remote worker has its own install, so xdist need not copy pytest there.
        config.pluginmanager.getplugin("dsession").nodemanager.roots.clear()
        # Python would look for its own modules in the user's directory first.
        os.environ["PYTHONSAFEPATH"] = "1"

    def pytest_xdist_newgateway(self, gateway: execnet.Gateway) -> None:
        if gateway.spec.popen:
            scope = self._scopes[gateway.id] = self._shared.temp_scope.create_child_scope()
            scope.adopt_process(_run_handshake(gateway, _LOCAL_HANDSHAKE))
            arguments = self._local_arguments
        else:
            remote_digest, isolation_arguments = _run_handshake(gateway, _REMOTE_HANDSHAKE)
            if remote_digest != get_code_digest():
                raise InfrastructureError("a remote worker has another version of dsh-conformance. Install this one.")
            arguments = [*isolation_arguments, *_WORKER_PLUGINS]
        # xdist hands these to the worker next, and paths in them must be those of the worker's machine.
        self._config.invocation_params = replace(self._config.invocation_params, args=tuple(arguments))

    def pytest_configure_node(self, node: WorkerController) -> None:
        worker_config = WorkerConfig(self._plan, self._reporter.case_ids_by_job)
        if scope := self._scopes.get(node.gateway.id):
            worker_config.temp_directory, worker_config.thread_count = str(scope.root), self._thread_count
        else:
            channel = node.workerinput["archives"] = node.gateway.newchannel()
            threading.Thread(target=serve_archives, args=(channel, self._shared, self._plan), daemon=True).start()
        node.workerinput["config"] = msgspec.json.encode(worker_config)

    def pytest_xdist_make_scheduler(self, config: pytest.Config) -> PluginScheduling:
        return PluginScheduling(config, self._reporter)

    def pytest_testnodedown(self, node: WorkerController, error: object) -> None:
        if not error:
            return
        if scope := self._scopes.pop(node.gateway.id, None):
            scope.close()
        # xdist starts the replacement from this, and an unreachable machine would abort the whole run.
        node.gateway.spec = execnet.XSpec("execmodel=main_thread_only//popen")

    def pytest_keyboard_interrupt(self) -> None:
        for scope in self._scopes.values():
            scope.close()


def _parse_remote_spec(raw_text: str) -> str:
    if not raw_text.lstrip("0123456789*").startswith(("ssh=", "socket=")):
        raise UsageError(f'--tx "{raw_text}" must begin with ssh=USER@MACHINE or socket=MACHINE:PORT')
    if raw_text.startswith("socket=") and not raw_text.partition("//")[0].rpartition(":")[2].isdecimal():
        raise UsageError(f'--tx "{raw_text}" has no port')
    # Without `chdir`, xdist would create a directory there and not remove it.
    return raw_text if "//chdir=" in raw_text else f"{raw_text}//chdir=."


def _run_handshake(gateway: execnet.Gateway, source: str) -> Any:
    try:
        return gateway.remote_exec(source).receive(_HANDSHAKE_TIMEOUT_SECONDS)
    except execnet.RemoteError as error:
        reason = str(error).strip().splitlines()[-1]
        raise InfrastructureError(f"a worker cannot run dsh-conformance: {reason}") from None
