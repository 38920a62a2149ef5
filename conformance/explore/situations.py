"""The steps that produce what some slots need: a tool call, a command, an approval or an image."""

from collections.abc import Sequence

from dsh_conformance.browser.observations import Surface
from dsh_conformance.contract import Contract
from dsh_conformance.contract.steps import Action, ModelReply, Step
from dsh_conformance.explore.budget import STOP_AFTER_SECONDS
from dsh_conformance.explore.commands import has_exit_word, list_command_lines
from dsh_conformance.explore.tool_arguments import ToolArguments
from dsh_conformance.explore.tool_exploration import Call, build_call_step
from dsh_conformance.explore.workspace import IMAGE_FILE, WRITE_SAMPLE_FILES, refers_to_sample_files
from dsh_conformance.hosts.inventory import Inventory
from dsh_conformance.hosts.turn_errors import PROMPT
from dsh_fakes.agent import ECHO_TOOL

_IMAGE_TOOL = "read_image"


def list_situation_steps(surface: Surface, inventory: Inventory, contract: Contract) -> list[Step]:
    """Return the steps after which `surface` is on the page, or none."""
    match surface.slot:
        case "tool.call.toolview":
            return _list_call_steps(surface.key, inventory, contract)
        case "tool.call.images":
            return _list_call_steps(_IMAGE_TOOL, inventory, contract)
        case "conversation.chat.commandview":
            is_offered = f"/{surface.key}" in list_command_lines(inventory.commands, contract)
            command = Action(command=f"/{surface.key}", may_fail=True, stop_after=STOP_AFTER_SECONDS)
            # A conversation without a turn shows the welcome page.
            return [Action(say=PROMPT), command] if is_offered else []
        case "conversation.approval.detail":
            call = ModelReply(call=ECHO_TOOL, arguments={"text": "Run the tests?", "ask": True})
            return [Action(say="Ask me first.", model=[call], approve="later")]
    return [WRITE_SAMPLE_FILES, Action(say="What is in this image?", attach=[IMAGE_FILE])]


def _list_call_steps(name: str, inventory: Inventory, contract: Contract) -> list[Step]:
    """A view must also show a call that the host rejects, because a model sometimes omits a required argument."""
    tool = next((tool for tool in inventory.tools if tool.name == name), None)
    if not tool or name in contract.explore.exclude.tools or has_exit_word(name):
        return []
    arguments = ToolArguments(tool, contract.tools.get(name, ())).first
    if name == _IMAGE_TOOL:
        arguments = {"file_path": f"$WORKSPACE/{IMAGE_FILE}"}
    calls: Sequence[Call] = [Call(name, {}), *([Call(name, arguments)] if arguments else [])]
    return [*[WRITE_SAMPLE_FILES] * refers_to_sample_files(arguments), build_call_step(calls)]
