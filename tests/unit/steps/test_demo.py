"""The demonstration data, and the contract's keys for the browser."""

import pytest

from dsh_conformance.contract import ContractError, load_contract
from dsh_conformance.contract.steps import Tokens
from dsh_conformance.steps.demo import read_built_in_demo

TURN = "turns: [{say: Hi}]"
FIRST = f"{{title: A, project: p, at: 2026-01-02 10:00, {TURN}}}"


def test_the_built_in_data_covers_the_edge_cases():
    conversations = read_built_in_demo().conversations
    replies_by_conversation = [
        [reply for turn in conversation.turns for reply in turn.model] for conversation in conversations
    ]
    assert len({conversation.project for conversation in conversations}) >= 3
    assert len({conversation.start.date() for conversation in conversations}) >= 4
    assert any(conversation.fork_of for conversation in conversations)
    assert any(all(reply.usage is None for reply in replies) for replies in replies_by_conversation)
    assert any(all(reply.usage == Tokens() for reply in replies) for replies in replies_by_conversation)
    assert any(reply.fail and reply.usage.output for replies in replies_by_conversation for reply in replies)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"demo: {{conversations: [{FIRST}], files: {{p/../../x: y}}}}", "inside a project"),
        (f"demo: {{conversations: [{FIRST}], files: {{/etc/x: y}}}}", "inside a project"),
        (f"demo: {{conversations: [{FIRST}, {FIRST}]}}", "has this title"),
        (f"demo: {{conversations: [{FIRST.replace('01-02', '13-02')}]}}", "month"),
        (f"demo: {{conversations: [{FIRST}, {{title: B, project: p, at: 2026-01-01 10:00, {TURN}}}]}}", "oldest first"),
        (f"demo: {{conversations: [{FIRST.replace('title: A', 'title: A, fork-of: B')}]}}", "no earlier conversation"),
        (f"demo: {{conversations: [{FIRST.replace('say: Hi', 'click: Hi')}]}}", "a turn is"),
        ("shots: {a: {steps: [{fork: b}]}}", 'a shot cannot "fork"'),
    ],
)
def test_invalid_demo_and_shot_keys_are_rejected(tmp_path, text, message):
    (tmp_path / "conformance.yml").write_text(text, "utf-8")
    with pytest.raises(ContractError, match=message):
        load_contract(tmp_path / "conformance.yml")
