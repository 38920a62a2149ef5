"""The pytest plugin that makes each case of each job a test."""

from typing import Any

import msgspec
import pytest

from dsh_conformance.runner.job_queue import JobQueue


def parse_node_id(node_id: str) -> tuple[int, str]:
    """Return the job index and the case id."""
    case_id, _, job_index = node_id.rpartition("::")[2].removesuffix("]").rpartition("[")
    return int(job_index), case_id


class CaseItem(pytest.Item):
    def __init__(self, *, queue: JobQueue, **node: Any) -> None:
        super().__init__(**node)
        self.queue = queue

    def runtest(self) -> None:
        event = self.queue.get_next_event(*parse_node_id(self.name))
        self.user_properties.append(("event", msgspec.json.encode(event).decode()))
        if failed_ids := [result.case for result in event.results if result.outcome in ("fail", "error")]:
            pytest.fail(", ".join(failed_ids), pytrace=False)

    def teardown(self) -> None:
        # pytest keeps every item to the end.
        self.user_properties.clear()


class Collection:
    """Replaces pytest's search for test files."""

    def __init__(self, queue: JobQueue) -> None:
        self.queue = queue

    def pytest_collection(self, session: pytest.Session) -> bool:
        session.items = [
            CaseItem.from_parent(session, name=f"{case_id}[{job_index}]", queue=self.queue)
            for job_index, case_ids in enumerate(self.queue.case_ids_by_job)
            for case_id in case_ids
        ]
        session.testscollected = len(session.items)
        session.config.hook.pytest_collection_finish(session=session)
        return True
