"""The cases that read the tarball, and start no host."""

import hashlib

HEX = hashlib.sha512(b"credential").hexdigest()[:32]
API_KEY = "sk-" + HEX


def test_every_packed_text_file_is_scanned(gate, plugin):
    directory = plugin(files={"test/data.json": f'"{API_KEY}"', "settings.env": "TOKENIZER=gpt2"})
    for encoding in ("utf-8-sig", "utf-16", "utf-16-be"):
        (directory / f"{encoding}.txt").write_text(f"# 配置\r\nkey {API_KEY}\r\n", encoding)
    (directory / "large.log").write_text("line\n" * 1_000_000 + API_KEY)
    result = gate(directory, "tarball/stray")["tarball/stray"]
    assert result.outcome == "fail"
    assert {finding.location: finding.level for finding in result.findings} == {
        "test/data.json:1": "warn",
        "utf-8-sig.txt:2": "fail",
        "utf-16.txt:2": "fail",
        "utf-16-be.txt:2": "fail",
        "large.log:1000001": "fail",
    }
    assert HEX not in repr(result)


def test_a_package_without_credentials_passes(gate, plugin):
    directory = plugin(files={"prod.env": "TOKENIZER=gpt2\nHOTKEY=ctrl+k\nAPI_KEY=your-key-here"})
    assert gate(directory, "tarball/stray").outcomes == {"tarball/stray": "pass"}


def test_typescript_files_are_followed(gate, plugin):
    files = {
        "index.ts": "import type { A } from './absent.js'\nimport './b.js'\nexport function apply() {}",
        "b.ts": "import './lib'",
        "lib/index.ts": "// Line 1.\nimport './missing.ts'",
    }
    result = gate(plugin(None, files=files, main="index.ts"), "tarball/files")
    assert result.outcomes == {"tarball/files": "fail"}
    assert [finding.location for finding in result["tarball/files"].findings] == ["lib/index.ts:2"]
