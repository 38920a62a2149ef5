"""Before an unknown host version is used, it must pass a known-good plugin and fail a known-bad one."""

from contextlib import closing
from pathlib import Path

from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.installer import add_plugin
from dsh_conformance.hosts.releases.installs import Release
from dsh_conformance.hosts.turn_errors import PROMPT, find_turn_errors
from dsh_conformance.packages.pack import pack_plugin
from dsh_conformance.packages.target import parse_target
from dsh_conformance.system.errors import InfrastructureError
from dsh_conformance.system.temp_scope import TempScope
from dsh_fakes.wire import call

PLUGINS_DIRECTORY = Path(__file__).resolve().parent
_GOOD_TEXT = "The calibration plugin is here."
_BAD_TEXT = "The calibration plugin broke on purpose."


def find_calibration_error(release: Release, parent_scope: TempScope) -> str:
    """Return the first wrong result on `release`, or an empty string."""
    for kind, check in (("good", _check_good_plugin), ("bad", _check_bad_plugin)):
        with closing(parent_scope.create_child_scope()) as scope:
            try:
                package = pack_plugin(parse_target(str(PLUGINS_DIRECTORY / kind)), scope, ignore_scripts=True)
                home = Home(scope, release, "base")
                error = add_plugin(home, package).failure or check(home)
            except (InfrastructureError, HostFault) as fault:
                error = str(fault)
        if error:
            return f"with a known-{kind} plugin, {error}"
    return ""


def _check_good_plugin(home: Home) -> str:
    host = home.start()
    agent = host.agent()
    command_result = agent.command("/calibration").result
    tool_results = agent.say("Use the tool.", call("calibration")).tool_results
    host.stop()
    requests = home.start().resume(agent.id).say(PROMPT).requests
    conditions = {
        "its command did not return the expected text": command_result and command_result.text == _GOOD_TEXT,
        "its tool did not return the expected text": [result.text for result in tool_results] == [_GOOD_TEXT],
        "its prompt section did not reach the model": requests and _GOOD_TEXT in requests[0].prompt,
        "a conversation did not resume": requests and "Use the tool." in requests[0].text,
    }
    return next((error for error, is_met in conditions.items() if not is_met), "")


def _check_bad_plugin(home: Home) -> str:
    with home.start() as host:
        if not any(_BAD_TEXT in finding.message for finding in find_turn_errors(host, host.agent().say(PROMPT))):
            return "its failure in a turn was not detected"
    try:
        host = home.start(patches=[{"id": "calibration-bad", "config": {"failToLoad": True}}])
        findings = host.find_broken_rows(["calibration-bad"])
    except HostFault as fault:
        findings = [fault.finding]
    return "" if any(_BAD_TEXT in finding.message for finding in findings) else "its failure to load was not detected"
