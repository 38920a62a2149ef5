"""Demonstration data, made by real turns so that the host and the plugin compute everything that they show."""

from datetime import datetime, timedelta
from functools import cache
from importlib.resources import as_file, files

from dsh_conformance.contract import Contract
from dsh_conformance.contract.reader import read_yaml
from dsh_conformance.contract.ui import Demo
from dsh_conformance.hosts.host import Host
from dsh_conformance.hosts.session import Session
from dsh_conformance.steps.model_script import build_script
from dsh_fakes.agent import FakeAgent

_TURN_INTERVAL_MS = 90_000


@cache
def read_built_in_demo() -> Demo:
    with as_file(files("dsh_fakes") / "demo.yml") as path:
        return read_yaml(path, Demo)


def get_demo(contract: Contract) -> Demo:
    return contract.demo or read_built_in_demo()


def get_demo_time_ms(demo: Demo) -> int:
    """Return the time at which the data is viewed: a little after the last conversation."""
    last = demo.conversations[-1]
    return _to_milliseconds(last.start + timedelta(minutes=5 + 5 * len(last.turns)))


def get_delivery_title(demo: Demo) -> str:
    """Return the title of a conversation in which the model presents a file, or else of the last one."""
    matches = [c for c in demo.conversations if any(item.call == "present" for turn in c.turns for item in turn.model)]
    return (matches or demo.conversations)[-1].title


def seed_demo(host: Host, demo: Demo) -> dict[str, FakeAgent]:
    """Run the conversations in `host`, which may still be starting, and return them by title."""
    # Before the plugin loads, so that it never sees time go backwards.
    host.bridge.set_clock(_to_milliseconds(demo.conversations[0].start))
    host.wait_until_loaded().bridge.prepare_demo()
    projects = host.home.user / "code"
    for name in {conversation.project for conversation in demo.conversations}:
        (projects / name).mkdir(parents=True)
        (projects / name / "README.md").write_text(f"# {name}\n", "utf-8", newline="\n")
    for name, text in demo.files.items():
        (projects / name).parent.mkdir(parents=True, exist_ok=True)
        (projects / name).write_text(text, "utf-8", newline="\n")
    agents: dict[str, FakeAgent] = {}
    for number, conversation in enumerate(demo.conversations, 1):
        host.transcript.append(f'demonstration conversation "{conversation.title}"')
        parent_id = conversation.fork_of and agents[conversation.fork_of].id
        start_ms, project = _to_milliseconds(conversation.start), projects / conversation.project
        conversation_id = host.bridge.create_demo_conversation(number, start_ms, project, conversation.title, parent_id)
        agents[conversation.title] = agent = FakeAgent(host, conversation_id)
        for turn in conversation.turns:
            send = agent.say if turn.command is None else agent.command
            send(turn.command or turn.say or "", *build_script(turn.model, default_usage=None))
            host.bridge.advance_clock(_TURN_INTERVAL_MS)
    host.bridge.set_clock(get_demo_time_ms(demo))
    return agents


def add_demo_agents(session: Session, agents: dict[str, FakeAgent]) -> None:
    """Name each conversation by its title. The last one is also "main", unless a step has created that."""
    *_, last_agent = agents.values()
    for name, agent in (agents if "main" in session.conversation_ids else {"main": last_agent, **agents}).items():
        session.add_agent(name, agent)


def _to_milliseconds(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)
