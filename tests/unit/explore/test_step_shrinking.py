from dsh_conformance.contract.steps import Action, ModelReply
from dsh_conformance.explore.step_shrinking import shrink_steps
from dsh_conformance.explore.tool_exploration import Call, build_call_step

CHECK = Action(expect="crashes", absent=True)
ITEM = {"properties": {"name": {}, "tag": {}}, "required": ["name"]}
SCHEMAS = {"add": {"properties": {"items": {"items": ITEM}}, "required": ["kind"]}}


def test_steps_calls_and_optional_arguments_are_removed():
    items = [{"name": "a", "tag": "x"}, {"name": "bad", "tag": "y"}]
    calls = [Call("list", {}), Call("add", {"kind": 1, "note": "x", "items": items}), Call("list", {})]
    steps = [Action(config={"a": 1, "b": 2}), Action(command="/x y"), build_call_step(calls), CHECK]

    def replay(candidate):
        return candidate if "'bad'" in repr(candidate) and "'b': 2" in repr(candidate) else None

    reply = ModelReply(call="add", arguments={"kind": 1, "items": [{"name": "bad"}]})
    expected = (Action(config={"b": 2}), Action(say="Use the tool.", model=[reply]), CHECK)
    assert shrink_steps(steps, replay, SCHEMAS, 40) == expected


def test_replays_are_bounded():
    candidates, steps = [], (*(Action(command=f"/x {index}") for index in range(200)), CHECK)
    assert shrink_steps(steps, candidates.append, {}, 5) == steps
    assert len(candidates) == 10
