"""Plugins that ask the user something, or answer for the user."""

import pytest

pytestmark = pytest.mark.host

SOURCE = """
    export const inject = ['approval', 'commands', 'tools', 'userQuestions']
    export function apply(ctx) {
      ctx.commands.register({name: 'pick', description: 'x', async handler({agent}) {
        const questions = [{id: 'size', question: 'Which size?', options: [{label: 'Small'}, {label: 'Large'}]}]
        const {answers: [{selected, custom}]} = await ctx.userQuestions.ask({agent, questions})
        return {kind: 'success', text: custom ? `typed ${custom}` : `chose ${selected[0]}`}
      }})
      ctx.tools.register({name: 'ship', description: 'x', parameters: {type: 'object', properties: {}},
        output: {schema: {type: 'string'}, render: (_, text) => [{type: 'text', text}]},
        async execute(_, {agent}) {
          if (await ctx.approval.request({agent, toolName: 'ship'}) !== 'allowed-once') throw new Error('Not approved.')
          return 'Shipped.'
        }})
    }"""

CONTRACT = """
    profiles: [%s]
    tools: {ship: [{}]}
    scenarios:
      asks:
        - command: /pick
        - {expect: result, equals: chose Small}
        - {command: /pick, answers: [Large]}
        - {expect: result, equals: chose Large}
        - {command: /pick, answers: [Huge]}
        - {expect: result, equals: typed Huge}
        - {say: Ship it, model: [{call: ship}]}
        - {expect: error, contains: Not approved}
        - {say: Ship it, model: [{call: ship}], approve: true}
        - {expect: result, equals: Shipped.}"""


@pytest.mark.parametrize("profile", ["base", "web"])
@pytest.mark.exhaustive
def test_the_user_answers(profile, plugin, gate):
    case_ids = ("turns/approval", "turns/commands", "turns/tools", "scenario/asks")
    assert gate(plugin(SOURCE, contract=CONTRACT % profile), *case_ids).outcomes == dict.fromkeys(case_ids, "pass")


@pytest.mark.parametrize(
    ("listener", "outcome"),
    [
        ("() => new Promise(() => {})", "pass"),
        ("() => new Promise(() => {}), {prepend: true}", "pass"),
        ("() => 'allowed-once'", "pass"),
        ("(request, next) => { next() }", "fail"),
        ("() => null.x, {prepend: true}", "fail"),
    ],
    ids=["waits", "waits-first", "approves", "returns-nothing", "throws-first"],
)
@pytest.mark.exhaustive
def test_a_plugin_that_answers_requests_for_approval(listener, outcome, plugin, gate):
    directory = plugin(f"export function apply(ctx) {{ ctx.on('approval/request', {listener}) }}")
    assert gate(directory, "turns/approval").outcomes == {"turns/approval": outcome}
