"""The Action and the workflows: lint them, and run their commands as a runner would."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import threading
from base64 import b64decode
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from dsh_conformance.init.workflow import build_workflow
from dsh_conformance.system.cache import get_cache_root
from support.gate import COMMAND
from support.plugins import write_plugin

ROOT = Path(__file__).parents[2]
ACTION = YAML(typ="safe").load(ROOT / "action.yml")
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}

needs_bash = pytest.mark.skipif(sys.platform == "win32", reason="the `action` job of the workflow covers Windows")


def run_step(step, cwd, values, **env):
    """Run a step's script with its expressions filled in from `values`. Returns the process and its outputs."""
    assert "${{" not in step["run"], "an expression in a script would be run as code"
    step_env = {
        name: re.sub(r"\$\{\{ (.*?) }}", lambda match: values[match[1]], text) for name, text in step["env"].items()
    }
    (outputs := cwd / "outputs").write_bytes(b"")
    runner = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTION_PATH": ROOT,
        "GITHUB_WORKSPACE": cwd,
        "GITHUB_OUTPUT": outputs,
        "GITHUB_STEP_SUMMARY": cwd / "step-summary",
        "RUNNER_TEMP": cwd / "runner temp",
    }
    process = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
        cwd=cwd,
        env={**os.environ, **runner, **step_env, **env},
        capture_output=True,
        encoding="utf-8",
        timeout=900,
    )
    print(process.stdout, process.stderr)
    return process, dict(line.split("=", 1) for line in outputs.read_text("utf-8").splitlines())


def run_check(cwd, bin_directory, **inputs):
    values = {
        f"inputs.{name}": inputs.get(name, definition["default"]) for name, definition in ACTION["inputs"].items()
    }
    values["steps.install.outputs.bin"] = bin_directory
    return run_step(STEPS["check"], cwd, values, DSH_CONFORMANCE_CACHE=str(get_cache_root()))


@needs_bash
@pytest.mark.host
@pytest.mark.exhaustive
def test_the_action_installs_the_tool_and_reports_a_failure(tmp_path):
    values = {"steps.python.outputs.python-path": sys.executable, "inputs.hosts": ""}
    process, installed = run_step(STEPS["install"], tmp_path, values)
    assert (process.returncode, installed["key"].isdecimal()) == (0, True)

    write_plugin(tmp_path / "my plugins/good", name="good")
    source = 'export function apply() {\n  throw new Error("no\\n::error::forged")\n}'
    write_plugin(tmp_path / "my plugins/$(bad)", source, name="bad")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        inputs = {"targets": "my plugins/*\n", "hosts": "0.2.1-rc.2", "args": "--only tarball/mount -n1"}
        process, outputs = run_check(tmp_path, installed["bin"], **inputs)
    (annotation,) = [line for line in process.stdout.splitlines() if line.lstrip().startswith("::")]
    assert ",file=my plugins/$(bad)/index.js,line=2::" in annotation
    assert (process.returncode, "tarball" in outputs) == (1, False)
    assert "| `good@1.0.0` | pass |" in (tmp_path / "step-summary").read_text("utf-8")
    assert Path(outputs["report"], "index.html").is_file()


class RegistryHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)

    def do_PUT(self):
        self.server.published = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.authorization = self.headers["Authorization"]
        self.send_response(200)
        self.end_headers()


@needs_bash
@pytest.mark.host
def test_the_workflow_publishes_the_bytes_that_the_action_passed(tmp_path):
    _, text = build_workflow(write_plugin(tmp_path / "source", version="1.0.0-rc.1"))
    jobs = YAML(typ="safe").load(text)["jobs"]
    process, outputs = run_check(
        tmp_path, sysconfig.get_path("scripts"), targets=jobs["gate"]["steps"][-1]["with"]["targets"]
    )
    assert process.returncode == 0
    shutil.copytree(outputs["report"], tmp_path / jobs["publish"]["steps"][0]["with"]["path"])

    with HTTPServer(("127.0.0.1", 0), RegistryHandler) as registry, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        for name in [name for name in os.environ if re.match(r"npm_config_|\w+_proxy$", name, re.IGNORECASE)]:
            patch.delenv(name)
        npm = {
            "npm_config_registry": f"http://127.0.0.1:{registry.server_port}/",
            "npm_config_userconfig": str(tmp_path / "no-npmrc"),
            "npm_config_update_notifier": "false",
        }
        process, _ = run_step(jobs["publish"]["steps"][-1], tmp_path, {"secrets.NPM_TOKEN": "made-up"}, **npm)
        registry.shutdown()
    assert (process.returncode, registry.authorization) == (0, "Bearer made-up")
    (attachment,) = registry.published["_attachments"].values()
    (run,) = json.loads(Path(outputs["report"], "report.json").read_bytes())["runs"]
    assert b64decode(attachment["data"]) == Path(outputs["tarball"]).read_bytes()
    assert hashlib.sha256(b64decode(attachment["data"])).hexdigest() == run["plugin"]["sha256"]
    assert registry.published["dist-tags"] == {"next": "1.0.0-rc.1"}


@pytest.fixture
def monorepo(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "pnpm-lock.yaml").touch()
    return build_workflow(write_plugin(tmp_path / "packages/my: 插件"))


def test_a_plugin_in_a_monorepo_gets_a_workflow_of_its_own(monorepo, tmp_path):
    file, text = monorepo
    *_, install, gate = YAML(typ="safe").load(text)["jobs"]["gate"]["steps"]
    assert file == tmp_path / ".github/workflows/conformance-packages-my-插件.yml"
    assert (install["working-directory"], gate["with"]["targets"]) == ("source", "source/packages/my: 插件")
    assert "pnpm install" in install["run"]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_accepts_the_workflows_and_the_action(monorepo, tmp_path):
    shutil.copytree(ROOT / ".github", tmp_path / ".github")
    monorepo[0].write_text(monorepo[1], "utf-8")
    for directory in (tmp_path, tmp_path / "dsh-conformance"):
        directory.mkdir(exist_ok=True)
        shutil.copy(ROOT / "action.yml", directory)
    # actionlint does not look inside a composite action, so its steps are also given as a workflow's.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    YAML().dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}, tmp_path / ".github/workflows/a.yml")
    process = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=120)
    assert (process.returncode, process.stdout + process.stderr) == (0, "")


@pytest.mark.host
def test_output_fits_a_gbk_console_and_contains_no_secret(plugin, tmp_path):
    source = 'export function apply() { throw new Error("中文 😀 \\x1b[2J " + process.env.PLUGIN_TOKEN) }'
    directory = plugin(source, contract="env: {PLUGIN_TOKEN: open-sesame}")
    env = {**os.environ, "PYTHONUTF8": "0", "PYTHONIOENCODING": "gbk", "GITHUB_ACTIONS": "true"}
    arguments = [*COMMAND, "check", directory, "--only", "tarball/mount"]
    process = subprocess.run(arguments, cwd=tmp_path, env=env, capture_output=True, timeout=900)
    assert (process.returncode, b"Traceback" in process.stderr) == (1, False)
    assert r"中文 \U0001f600 \x1b[2J [redacted]" in process.stdout.decode("gbk")
    for name in ("report.json", "junit.xml", "summary.md", "index.html"):
        text = (tmp_path / "conformance-report" / name).read_text("utf-8")
        assert ("中文 😀" in text, "open-sesame" in text) == (True, False)


def test_the_files_of_the_cache_key_exist():
    directory, names = re.search(r'cd "\$GITHUB_ACTION_PATH/(.*?)" && cat (.*?)\)', STEPS["install"]["run"]).groups()
    assert [name for name in names.split() if not (ROOT / directory / name).is_file()] == []
