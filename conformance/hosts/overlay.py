"""The patch that puts the bridge and the fake model into a host, and keeps the host off the network."""

from pathlib import Path
from typing import Literal

from dsh_conformance.hosts.releases.versions import get_capabilities
from dsh_conformance.packages.patches import Patch
from dsh_conformance.system.confinement import shell_runner
from dsh_conformance.system.confinement.selection import get_confinement

Profile = Literal["base", "web", "headless"]

BRIDGE_DIRECTORY = Path(__file__).resolve().with_name("bridge")
PROVIDER = "conformance"
MODEL = "demo"

BUNDLES: dict[Profile, list[str]] = {
    "base": ["@deepseek-ai/dsh-base"],
    "web": ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app"],
    "headless": ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-headless"],
}
WEB_ARGUMENTS = ("--host", "127.0.0.1", "--port", "0", "--no-open")

OUTBOUND_ROWS = ("llm-deepseek", "llm-deepseek-account", "session-title-llm", "session-telemetry-otel")


def build_overlay(version: str, profile: Profile, documents_directory: Path) -> list[Patch]:
    capabilities = get_capabilities(version)
    model = {"provider": PROVIDER, "model": MODEL}
    bridge_config = {
        "omitsFileTypes": capabilities.omits_file_types and profile == "web",
        "rejectsWorkerUrls": capabilities.rejects_worker_urls,
        "exitsOnBrokenRow": capabilities.exits_on_broken_row,
    }
    model_config = {**model, "replacedProvider": "deepseek-official", "hidesEffort": profile == "web"}
    rows = [
        {"id": "dsh-conformance", "name": (BRIDGE_DIRECTORY / "host.js").as_uri(), "config": bridge_config},
        {"id": "dsh-conformance-model", "name": (BRIDGE_DIRECTORY / "model.js").as_uri(), "config": model_config},
    ]
    patches: list[Patch] = [{"id": row, "disabled": True} for row in (*OUTBOUND_ROWS, *capabilities.broken_rows)]
    patches += [{"id": "agent-default-model", "config": model}, {"insert": rows}]
    if get_confinement().mechanism == "landlock":
        runner = {"runnerCommand": shell_runner.COMMAND, "runnerFailureSignatures": [shell_runner.FAILURE_PREFIX]}
        patches.append({"id": "sandbox", "name": "@deepseek-ai/dsh-sandbox-local", "config": runner})
    if profile == "web":
        patches += [
            {"id": "workspace-controller", "config": {"documentsDirectory": str(documents_directory)}},
            {"id": "ui-plugin-manager", "config": {"registryProbeEnabled": False}},
            {"id": "ui-settings-general", "config": {"welcomeNoticeVersion": capabilities.welcome_notice}},
            {"id": "ui-settings-models", "config": {"credentialOnboarding": False}},
        ]
    return patches


def list_repairs(version: str) -> list[str]:
    """How the web profile differs from the published build, for reports to disclose."""
    capabilities = get_capabilities(version)
    repairs = [f"The host's row {row} cannot load in this build and is disabled." for row in capabilities.broken_rows]
    for name, parent in capabilities.nested_packages.items():
        repairs.append(f"The host's import of {name} is resolved from {parent}.")
    if capabilities.omits_file_types:
        repairs.append("The host is given the file types in its own directories, which this build omits.")
    return repairs
