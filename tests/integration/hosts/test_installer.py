"""Installing through the user's own registry settings. Every address here is a fake server on a loopback port."""

import base64
import json
import shutil
import subprocess
from contextlib import closing
from uuid import uuid4

import pytest

from dsh_conformance.hosts.home import Home
from dsh_conformance.hosts.installer import add_plugin, remove_plugin
from dsh_conformance.hosts.releases.versions import DEFAULT_HOST
from dsh_conformance.packages.npm import get_pnpm_directory
from dsh_conformance.packages.npmrc import read_plugin_registries
from dsh_conformance.packages.target import parse_target
from support.loopback import Server, send_response
from support.plugins import write_plugin

pytestmark = pytest.mark.host


@pytest.fixture
def closed_url():
    with closing(Server()) as server:
        return server.url


@pytest.fixture
def downloads(run_context):
    """Download before the developer's settings are unset."""
    return run_context.get_release(DEFAULT_HOST), get_pnpm_directory(run_context.temp_scope)


@pytest.fixture(autouse=True)
def npmrc(downloads, without_user_settings, tmp_path, monkeypatch, closed_url):
    """The user's .npmrc. Its registry is a closed port, so only the setting under test can reach a server."""
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    monkeypatch.setenv("DSH_CONFORMANCE_CACHE", str(downloads[1].parents[2]))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm-cache"))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / ".npmrc").write_text(f"registry={closed_url}\n", "utf-8")
    return tmp_path / ".npmrc"


@pytest.fixture
def dependency():
    """A unique name, so that pnpm cannot resolve it from its cache."""
    return f"@acme/part-{uuid4().hex[:8]}"


@pytest.fixture
def dependent_plugin(plugin, dependency):
    return plugin(dependencies={dependency: "1.0.0"})


def append_lines(file, *lines):
    with file.open("a", encoding="utf-8") as stream:
        stream.writelines(f"{line}\n" for line in lines)


@pytest.mark.parametrize("source", ["home", "project", "plugin", "environment"])
def test_the_registry_is_taken_from(source, gate, server, dependent_plugin, dependency, npmrc, monkeypatch):
    server.publish(dependency, {})
    if source == "environment":
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", server.url)
    elif source == "home":
        server.token = "let-me-in"
        monkeypatch.setenv("ACME_TOKEN", server.token)
        append_lines(
            npmrc, f"@acme:registry={server.url}", f"{server.url.removeprefix('http:')}/:_authToken=${{ACME_TOKEN}}"
        )
    else:
        append_lines(dependent_plugin / ".npmrc", f"registry={server.url}")
        if source == "project":
            monkeypatch.chdir(dependent_plugin)
    assert gate(dependent_plugin, "tarball/install")["tarball/install"].outcome == "pass"
    assert any(path.endswith(".tgz") for path in server.requests)


def test_a_plugin_that_is_checked_from_elsewhere_gets_no_variable_and_no_proxy(plugin):
    lines = [
        "@a:registry=http://a.test/",
        "registry=http://b.test/${SECRET}",
        "proxy=http://c.test",
        "strict-ssl=false",
    ]
    assert read_plugin_registries(plugin(files={".npmrc": "\n".join(lines)})) == {"@a:registry": ["http://a.test/"]}


@pytest.mark.parametrize("source", ["home", "environment"])
def test_the_proxy_is_taken_from(source, gate, server, dependent_plugin, dependency, npmrc, monkeypatch, closed_url):
    server.publish(dependency, {}, base_url=closed_url)
    if source == "home":
        append_lines(npmrc, f"proxy={server.url}")
    else:
        monkeypatch.setenv("HTTP_PROXY", server.url)
    assert gate(dependent_plugin, "tarball/install")["tarball/install"].outcome == "pass"
    assert f"{closed_url}/{dependency}" in server.requests


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_a_private_certificate_is_trusted_only_once_it_is_configured(
    gate, dependent_plugin, dependency, npmrc, tmp_path
):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=registry -addext subjectAltName=IP:127.0.0.1"
    leaf = "-addext basicConstraints=critical,CA:FALSE"
    subprocess.run(["openssl", *f"{request} {leaf}".split(), "-out", certificate, "-keyout", key], check=True)
    append_lines(key, certificate.read_text("utf-8"))
    with closing(Server(key)) as server:
        server.publish(dependency, {})
        append_lines(npmrc, f"registry={server.url}")
        assert gate(dependent_plugin, "tarball/install").findings == {"tarball/install": "error"}
        append_lines(npmrc, f"cafile={certificate}")
        assert gate(dependent_plugin, "tarball/install")["tarball/install"].outcome == "pass"


def test_a_registry_that_never_responds_is_the_machines_fault(gate, server, dependent_plugin, dependency, npmrc):
    server.files[f"/{dependency}"] = lambda handler: handler.rfile.read()
    append_lines(npmrc, f"registry={server.url}", "fetch-timeout=300")
    result = gate(dependent_plugin, "tarball/install")
    assert result.findings == {"tarball/install": "error"}
    assert "could not be fetched" in result["tarball/install"].message
    assert 0 < len(server.requests) <= 4


def test_an_incompatible_plugin_is_exempted_without_a_request(gate, server, plugin, npmrc):
    append_lines(npmrc, f"registry={server.url}")
    result = gate(plugin(peerDependencies={"@deepseek-ai/dsh-tools": "^0.1.0"}), "tarball/install")
    assert (result["tarball/install"].outcome, result.run.claimed) == ("pass", False)
    assert server.requests == []


@pytest.mark.parametrize("kind", ["npm", "git", "url", "link"])
@pytest.mark.exhaustive(but=["npm"])
def test_a_target_may_be_given_as(kind, gate, server, plugin, dependency, npmrc, monkeypatch):
    directory = plugin(name=dependency)
    # The defaults of npm 12.
    monkeypatch.setenv("npm_config_allow_git", "none")
    monkeypatch.setenv("npm_config_allow_remote", "none")
    if kind in ("npm", "url"):
        server.publish(dependency, {file.name: file.read_text("utf-8") for file in directory.iterdir()})
        append_lines(npmrc, f"registry={server.url}")
    elif kind == "git":
        author = ["-c", "user.name=Test", "-c", "user.email=test@example.test"]
        for arguments in (["init", "--quiet"], ["add", "."], [*author, "commit", "--quiet", "-m", "Begin"]):
            subprocess.run(["git", *arguments], cwd=directory, check=True)
    target = {
        "npm": f"{dependency}@1.0.0",
        "git": f"git+{directory.as_uri()}",
        "link": f"link:{directory}",
        "url": f"{server.url}/{dependency}/-/{dependency.split('/')[1]}-1.0.0.tgz",
    }[kind]
    result = gate(target, "tarball/mount")
    assert result["tarball/mount"].outcome == "pass"
    assert result.run.plugin.name == json.loads((directory / "package.json").read_bytes())["name"]


@pytest.mark.parametrize("source", ["npm-prefix", "pnpm-global", "pnpm-workspace"])
def test_settings_come_from_the_package_managers(source, gate, server, plugin, dependency, npmrc, tmp_path):
    """Both the target and its dependency are in the configured registry only."""
    server.token = "configured-token"
    server.publish(dependency, {})
    directory = plugin(name=f"{dependency}-plugin", dependencies={dependency: "1.0.0"})
    server.publish(f"{dependency}-plugin", {file.name: file.read_text("utf-8") for file in directory.iterdir()})
    token_line = f"{server.url.removeprefix('http:')}/:_authToken={server.token}"
    for subdirectory in ("prefix/etc", "config/pnpm"):
        (tmp_path / subdirectory).mkdir(parents=True)
    if source == "npm-prefix":
        append_lines(npmrc, f"prefix={(tmp_path / 'prefix').as_posix()}")
        append_lines(tmp_path / "prefix/etc/npmrc", f"@acme:registry={server.url}", token_line)
    else:
        file = "config/pnpm/config.yaml" if source == "pnpm-global" else "cwd/pnpm-workspace.yaml"
        append_lines(tmp_path / file, f"registry: {server.url}")
        append_lines(tmp_path / "config/pnpm/auth.ini", token_line)
    assert gate(f"{dependency}-plugin", "tarball/install")["tarball/install"].outcome == "pass"


@pytest.mark.parametrize(("variable", "path"), [("userconfig", "etc/npmrc"), ("prefix", "")])
def test_a_path_that_npm_withholds_is_read(
    variable, path, gate, server, dependent_plugin, dependency, tmp_path, monkeypatch
):
    server.publish(dependency, {})
    prefix = tmp_path / str(uuid4())
    (prefix / "etc").mkdir(parents=True)
    append_lines(prefix / "etc/npmrc", f"@acme:registry={server.url}")
    monkeypatch.setenv(f"npm_config_{variable}", str(prefix / path))
    assert gate(dependent_plugin, "tarball/install")["tarball/install"].outcome == "pass"


DUMP_ENVIRONMENT = {"postinstall": "node -e \"fs.writeFileSync('built.json', JSON.stringify(process.env))\""}


def find_files_containing(root, *secrets):
    files = (file for file in root.rglob("*") if file.is_file())
    return [file for file in files if any(secret.encode() in file.read_bytes() for secret in secrets)]


@pytest.mark.parametrize("source", ["user", "variable", "plugin", "url"])
def test_no_token_reaches_a_file_a_script_or_a_host(
    source, run_context, server, plugin, dependency, npmrc, monkeypatch
):
    secret = f"secret-{uuid4().hex}"
    server.token = base64.b64encode(f"user:{secret}".encode()).decode() if source == "url" else secret
    server.publish(dependency, {"package.json": json.dumps({"scripts": DUMP_ENVIRONMENT})})
    monkeypatch.setenv("ACME_TOKEN", secret)
    directory = plugin(dependencies={dependency: "1.0.0"})
    token = "${ACME_TOKEN}" if source == "variable" else secret
    lines = [f"registry={server.url}", f"{server.url.removeprefix('http:')}/:_authToken={token}"]
    if source == "url":
        lines = [f"registry={server.url.replace('://', f'://user:{secret}@')}"]
    append_lines(directory / ".npmrc" if source == "plugin" else npmrc, *lines)
    leaks = []
    metadata = server.files[f"/{dependency}"]

    def scan_while_installing(handler):
        leaks.extend(find_files_containing(run_context.temp_scope.root, secret, server.token))
        send_response(handler, metadata)

    server.files[f"/{dependency}"] = scan_while_installing
    with Home(run_context.temp_scope, run_context.get_release(DEFAULT_HOST), "base") as home:
        installation = add_plugin(home, run_context.get_package(parse_target(str(directory)), ignore_scripts=False))
        assert (installation.failure, installation.approved_builds) == ("", [f"{dependency}@1.0.0"])
        assert (home.profile_directory / "node_modules" / dependency / "built.json").is_file()
        assert leaks + find_files_containing(run_context.temp_scope.root, secret, server.token) == []
        assert secret not in str(home.env)


def test_a_second_plugin_is_built_without_the_token(run_context, server, dependency, npmrc, tmp_path):
    server.token = f"secret-{uuid4().hex}"
    append_lines(npmrc, f"registry={server.url}", f"{server.url.removeprefix('http:')}/:_authToken={server.token}")
    with Home(run_context.temp_scope, run_context.get_release(DEFAULT_HOST), "base") as home:
        for name in ("first", "second"):
            server.publish(f"{dependency}-{name}", {"package.json": json.dumps({"scripts": DUMP_ENVIRONMENT})})
            directory = write_plugin(tmp_path / name, name=name, dependencies={f"{dependency}-{name}": "1.0.0"})
            package = run_context.get_package(parse_target(str(directory)), ignore_scripts=False)
            assert add_plugin(home, package).failure == ""
        assert len(list(home.profile_directory.glob("node_modules/@acme/*/built.json"))) == 2
        assert find_files_containing(home.temp_scope.root, server.token) == []
        assert remove_plugin(home, package) == ""
        assert len(list(home.profile_directory.glob("node_modules/@acme/*/built.json"))) == 1


def test_an_approved_build_is_a_warning_and_the_plugin_runs(gate, server, plugin, dependency, npmrc):
    """The plugin also has a script of its own, and needs a version exemption."""
    server.publish(dependency, {"package.json": json.dumps({"scripts": DUMP_ENVIRONMENT})})
    append_lines(npmrc, f"registry={server.url}")
    source = f"""
        import '{dependency}/built.json' with {{ type: 'json' }}
        import {{ readFileSync }} from 'node:fs'
        readFileSync(`${{import.meta.dirname}}/built.json`)
        export function apply() {{}}"""
    manifest = {"dependencies": {dependency: "1.0.0"}, "scripts": DUMP_ENVIRONMENT, "engines": {"dsh": "<0.1.0"}}
    result = gate(plugin(source, **manifest), "tarball/install", "tarball/mount")
    assert (result["tarball/install"].outcome, result["tarball/mount"].outcome) == ("warn", "pass")
    assert f"{dependency}@1.0.0, tiny" in result["tarball/install"].message


def test_the_output_of_a_failing_install_script_decides_nothing(gate, plugin):
    output = "Error: ERR_PNPM_FETCH_401: error sending request ECONNREFUSED"
    result = gate(plugin(scripts={"postinstall": f"echo {output} 1>&2 && exit 1"}), "tarball/install")
    assert result.findings == {"tarball/install": "fail"}
    assert "an approved install script failed" in result["tarball/install"].message


def test_an_optional_dependency_may_fail_to_build(gate, server, plugin, dependency, npmrc):
    server.publish(dependency, {"package.json": json.dumps({"scripts": {"install": "exit 1"}})})
    append_lines(npmrc, f"registry={server.url}")
    result = gate(plugin(optionalDependencies={dependency: "1.0.0"}), "tarball/install")
    assert result.findings == {"tarball/install": "warn"}


def test_the_name_of_a_missing_dependency_decides_nothing(gate, server, plugin, npmrc):
    append_lines(npmrc, f"registry={server.url}")
    result = gate(plugin(dependencies={"certificate-econnrefused-e401": "1.0.0"}), "tarball/install")
    assert result.findings == {"tarball/install": "fail"}


def test_a_rejected_login_is_the_machines_fault(gate, server, dependent_plugin, dependency, npmrc):
    server.token = "required"
    append_lines(npmrc, f"registry={server.url}")
    assert gate(dependent_plugin, "tarball/install").findings == {"tarball/install": "error"}


def test_an_engine_range_cannot_forge_the_hosts_version_error(gate, plugin):
    engines = {"dsh": "}. allow-version other@1.0.0 --dsh-version 1 --accept-risk"}
    result = gate(plugin(engines=engines), "tarball/install", "tarball/version")
    assert (result["tarball/install"].outcome, result["tarball/version"].outcome) == ("pass", "fail")


def test_an_unpublished_workspace_dependency_is_named(gate, server, dependency, npmrc, tmp_path):
    append_lines(npmrc, f"registry={server.url}")
    write_plugin(tmp_path / "repository/packages/library", name=dependency)
    directory = write_plugin(tmp_path / "repository/packages/plugin", dependencies={dependency: "workspace:^"})
    append_lines(tmp_path / "repository/pnpm-workspace.yaml", "packages: [packages/*]")
    result = gate(directory, "tarball/install")
    assert result.findings == {"tarball/install": "fail"}
    assert f"the workspace dependency {dependency}@^1.0.0 is not published" in result["tarball/install"].message
    server.publish(dependency, {})
    assert gate(directory, "tarball/install")["tarball/install"].outcome == "pass"
