"""Run the state machine in a process of its own, while the host runs the fixed sequences."""

import os
import pickle
import sys
from functools import cached_property

from dsh_conformance.contract.setting import Setting
from dsh_conformance.settings import actions as a
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.temp_scope import TempScope

_TIMEOUT_SECONDS = 300


class SequenceGenerator:
    def __init__(self, setting: Setting, unrelated_save: a.SaveOtherField | None, temp_scope: TempScope) -> None:
        scope = temp_scope.create_child_scope()
        self._file = scope.root / "sequences"
        self._file.write_bytes(pickle.dumps((setting, unrelated_save)))
        command = [sys.executable, "-m", "dsh_conformance.settings.machine", str(self._file)]
        self._process = scope.start_process(command, scope.root, os.environ)

    @cached_property
    def sequences_by_group(self) -> dict[str, list[a.ActionSequence]]:
        """Waits for the process."""
        if not self._process.wait(_TIMEOUT_SECONDS) or self._process.exit_code != 0:
            raise InfrastructureError(f"the state machine did not finish: {self._process.output[-600:]}")
        return dict(pickle.loads(self._file.read_bytes()))
