"""All cases in report order, and the selection that a run makes."""

import difflib
import importlib
from collections.abc import Collection
from dataclasses import replace
from functools import cache

from dsh_conformance.contract import Contract
from dsh_conformance.engine.case import Case
from dsh_conformance.system.errors import UsageError

MODULES_BY_GROUP = {
    "tarball": ("contents", "installation", "host_rows", "removal", "git"),
    "turns": ("conversation", "prompt", "contributions", "logs", "web"),
    "persistence": ("conversations", "records", "settings"),
    "explore": ("contributions", "config", "later_turns", "stored_data", "routes", "idle_work", "writes", "services"),
    "lifecycle": (
        "stalls",
        "host_apis",
        "network_exposure",
        "unload",
        "process_globals",
        "resilience",
        "headless",
        "side_effects",
    ),
    "config": ("values", "volatile"),
    "precedence": ("sources",),
    "deactivation": ("phrases",),
    "scenario": ("scenarios",),
    "ui": ("client", "interaction", "saving", "quality", "snapshots"),
    "upgrade": ("conversations", "rows", "settings", "host"),
    "coinstall": ("conflicts", "clients"),
    "coverage": ("minimum",),
}
GROUPS = tuple(MODULES_BY_GROUP)


@cache
def list_group_cases(group: str) -> list[Case]:
    """Return the cases that the group's modules define, in order. Other groups are not imported."""
    modules = (importlib.import_module(f"{__package__}.{group}.{name}") for name in MODULES_BY_GROUP[group])
    return [value for module in modules for value in vars(module).values() if isinstance(value, Case)]


class Registry:
    def list_cases(self) -> list[Case]:
        return [*list_group_cases(group) for group in GROUPS]

    def find_case(self, case_id: str) -> Case:
        """Return the case `case_id`. A member of a family, such as scenario/NAME, is found under any name."""
        group, _, name = case_id.partition("/")
        for case in list_group_cases(group) if group in GROUPS else ():
            if case.id == case_id or (name and case.list_names):
                return replace(case, id=case_id)
        nearest = difflib.get_close_matches(case_id, [*GROUPS, *(case.id for case in self.list_cases())], n=1)
        hint = f'Did you mean "{nearest[0]}"?' if nearest else "`dsh-conformance explain` lists them."
        raise UsageError(f'there is no case or group "{case_id}". {hint}')

    def get_sort_key(self, case: Case) -> tuple[int, int]:
        cases = list_group_cases(case.group)
        return GROUPS.index(case.group), cases.index(case) if case in cases else 0

    def select_cases(self, contract: Contract, only: Collection[str]) -> list[Case]:
        """Return the cases that `only` names, or all of them, in report order."""
        groups = [group for group in GROUPS if not only or any(entry.partition("/")[0] == group for entry in only)]
        selected = []
        for case in [*list_group_cases(group) for group in groups]:
            names = case.list_names(contract) if case.list_names else [case.name]
            members = (replace(case, id=f"{case.group}/{name}") for name in names)
            selected += [member for member in members if not only or member.id in only or member.group in only]
        return sorted(selected, key=lambda case: (case.needs_whole_run, case.is_reported_last))


REGISTRY = Registry()
