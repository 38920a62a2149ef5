"""Save volatile fields as the settings page does, and compare the next request with that of a new mount."""

from collections.abc import Iterator
from itertools import islice

from dsh_conformance.cases.config import MAX_FINDINGS, config_case
from dsh_conformance.engine.case import Findings
from dsh_conformance.engine.context import JobContext
from dsh_conformance.explore.config_changes import Changes, apply_changes, bisect_failure, format_changes, split_changes
from dsh_conformance.fixtures.config_tester import ConfigTester
from dsh_conformance.fixtures.instrumented_host import InstrumentedSession
from dsh_conformance.fixtures.startup import Mounted
from dsh_conformance.hosts.faults import HostExitedError, HostFault
from dsh_conformance.hosts.turn_errors import PROMPT
from dsh_conformance.system.errors import Skip
from dsh_conformance.system.waiting import wait_until
from dsh_reports.model import Finding

_MAX_SPLITS = 12
"""Limits the splits of groups that show no defect. A group with a stale field is always bisected."""
_UPDATE_TIMEOUT_SECONDS = 2
_MAX_LISTED_FIELDS = 5
_REMOUNT_FIX = "Make each transform in `Config` return the same value for the same input."


@config_case(
    "config/volatile",
    "A saved volatile field must take effect without the plugin being mounted again.",
    why="The host updates a volatile field in place. A plugin that read it once keeps the old value.",
    fix="Call `.get()` on the field each time you need it, and keep the other fields' transforms free of side effects.",
    explained_by=("lifecycle/idle", "lifecycle/unload"),
)
def check_volatile(context: JobContext, mounted: Mounted, session: InstrumentedSession) -> Findings:
    tester, host = VolatileTester(context, mounted, session), session.host
    if not (changes := {path: values[0] for path, values in tester.generate_valid_values(only_volatile=True).items()}):
        raise Skip("the plugin has no volatile field to try")
    tester.record_baseline()
    if any("[object Object]" in line for line in tester.baseline):
        message = "the model is sent [object Object]: a volatile field is used without .get()"
        yield host.create_finding(message, action="mount")
        return None
    yield from islice(tester.find_update_errors(changes), MAX_FINDINGS)
    host.bridge.reload_profile()  # Otherwise the last save takes effect during the next case.
    if not tester.saved_paths:
        raise Skip("the plugin or the host rejects every value generated for the volatile fields")
    for path in changes:
        if path not in tester.saved_paths:
            context.record_not_exercised(f"saving config {'.'.join(path)}: its generated value was not accepted")
    return f"{len(tester.saved_paths)} volatile fields"


class VolatileTester(ConfigTester):
    def record_baseline(self) -> None:
        self._host, self._initial_config = self.session.host, self.get_config()
        self.saved_paths: set[tuple[str, ...]] = set()
        # The host reloads the profile about 2 s after a save. The first reload remounts a plugin that was enabled
        # late, which would hide a stale value.
        self._host.bridge.reload_profile()
        self.baseline = self._capture_request() or set()

    def find_update_errors(self, changes: Changes) -> Iterator[Finding]:
        """Try all `changes` at once, then halves: a field such as `enabled` can hide the effect of the others."""
        queue, split_count = [(0, changes)], 0
        while queue:
            _, group = queue.pop(0)
            expected = self._capture_mounted(group)
            if finding := self._check_group(group, expected):
                yield from (part_finding for _, part_finding in bisect_failure(group, finding, self._check_part))
            elif len(group) > 1 and not self._is_settled(group, expected) and split_count < _MAX_SPLITS:
                split_count += 1
                # The groups that remove the most text hide the most, so they go first.
                removed_length = sum(map(len, self.baseline - (expected or set())))
                queue += [(removed_length, half) for half in split_changes(group)]
                queue.sort(key=lambda entry: -entry[0])

    def _check_part(self, part: Changes) -> Finding | None:
        return self._check_group(part, self._capture_mounted(part))

    def _is_settled(self, group: Changes, expected: set[str] | None) -> bool:
        """Whether `group` has been saved and has no effect on the request."""
        return expected == self.baseline and group.keys() <= self.saved_paths

    def _check_group(self, group: Changes, expected: set[str] | None) -> Finding | None:
        """Saving `group` must not remount the plugin, and must give the request `expected` of a new mount."""
        if expected is None or self._is_settled(group, expected) or (is_remounted := self._save_fields(group)) is None:
            return None
        names = [".".join(path) for path in group]
        fields = ", ".join(names[:_MAX_LISTED_FIELDS] + ["..."] * (len(names) > _MAX_LISTED_FIELDS))
        action = f"save {format_changes(group)}"
        added, removed = expected - self.baseline, self.baseline - expected

        def is_up_to_date() -> bool:
            request = self._capture_request() or set()
            return added <= request and not removed & request

        may_be_stale = not is_remounted and bool(added or removed) and not is_up_to_date()
        self._restore_config()
        if is_remounted:
            message = f"saving the volatile field {fields} mounts the plugin again"
            return self._host.create_finding(message, action=action, fix=_REMOUNT_FIX)
        if not may_be_stale:
            return None
        # Lines that differ between two equal mounts, such as a clock, are no evidence.
        second_baseline, second_expected = self._capture_request() or set(), self._capture_mounted(group) or set()
        added, removed = (added & second_expected) - second_baseline, (removed & second_baseline) - second_expected
        if not (added or removed):
            return None
        self._save_fields(group)
        is_stale = not wait_until(is_up_to_date, _UPDATE_TIMEOUT_SECONDS, self._host.assert_alive)
        message = f"the saved value of {fields} takes effect only when the plugin is mounted again"
        finding = self._host.create_finding(message, action=f"{action}; take a turn") if is_stale else None
        self._restore_config()
        return finding

    def _save_fields(self, group: Changes) -> bool | None:
        """Return whether the save remounted the plugin, or None if the host rejected it."""
        self._host.transcript.append(f"save {format_changes(group)}")
        edits = [{"op": "set", "path": path, "value": value} for path, value in group.items()]
        try:
            is_remounted = self._host.bridge.save_config_fields(self.row_id, edits)
        except HostExitedError:
            raise
        except HostFault as fault:
            if not fault.finding.location:
                return None
            is_remounted = False  # The plugin's listener threw after the host had applied the values.
        self.saved_paths.update(group)
        return is_remounted

    def _restore_config(self) -> None:
        self._host.bridge.save_row_config(self.row_id, self._initial_config or {})
        if self.can_remount:
            self.remount_plugin(self._initial_config)

    def _capture_mounted(self, group: Changes) -> set[str] | None:
        """Return the request of a new mount with `group`, or None if the plugin does not work with those values."""
        if not self.filter_valid([group], self._initial_config):
            return None
        if not self.can_remount:
            return self.baseline
        config = apply_changes(self._initial_config, group)
        self._host.bridge.pin_row_config(self.row_id, config)  # A profile reload would revert it.
        self.remount_plugin(config)
        request = None if self._host.find_broken_rows(self.session.spec.row_ids) else self._capture_request()
        self._host.bridge.pin_row_config(self.row_id, None)
        self.remount_plugin(self._initial_config)
        return request

    def _capture_request(self) -> set[str] | None:
        """Return the lines of a conversation's first request, with its commands and skills. None if the turn fails.

        The conversation is new because a plugin may keep the old value in an open one.
        """
        agent = self._host.agent()
        if (turn := agent.say(PROMPT)).errors:
            return None
        inventory = self._host.bridge.get_inventory(agent.id)
        lines = {*map(repr, inventory.commands), *inventory.skills}
        for request in turn.requests[:1]:
            lines |= {*request.text.splitlines(), *map(repr, request.tools)}
        return {line.replace(agent.id, "") for line in lines}
