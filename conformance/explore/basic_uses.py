"""The least that a user does with a plugin, as steps that other cases repeat under their own conditions."""

from dsh_conformance.contract import Contract
from dsh_conformance.contract.steps import Action, Step
from dsh_conformance.explore.command_exploration import build_command_step
from dsh_conformance.explore.commands import has_exit_word, list_command_lines
from dsh_conformance.explore.tool_arguments import ToolArguments
from dsh_conformance.explore.tool_exploration import Call, build_call_step
from dsh_conformance.explore.workspace import WRITE_SAMPLE_FILES, refers_to_sample_files
from dsh_conformance.hosts.inventory import Inventory
from dsh_conformance.hosts.turn_errors import PROMPT


def list_basic_uses(added: Inventory, contract: Contract) -> dict[str, list[Step]]:
    """Return the steps of a turn, of each tool once and of each command once, by a label such as "tool save_note".

    `added` is what the plugin contributes. Tools and commands that are excluded, or may end the host, are left out.
    The last step of each use is its `say` or `command`.
    """
    uses: dict[str, list[Step]] = {"turn": [Action(say=PROMPT)]}
    for tool in added.tools:
        if tool.name in contract.explore.exclude.tools or has_exit_word(tool.name):
            continue
        if (arguments := ToolArguments(tool, contract.tools.get(tool.name, ())).first) is not None:
            files = [WRITE_SAMPLE_FILES] if refers_to_sample_files(arguments) else []
            uses[f"tool {tool.name}"] = [*files, build_call_step([Call(tool.name, arguments)])]
    for line in list_command_lines(added.commands, contract):
        uses[f"command {line}"] = [build_command_step(line)]
    return uses
