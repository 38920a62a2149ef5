import pytest

from dsh_conformance.contract import load_contract


@pytest.fixture
def load_text(tmp_path):
    def load_text(content):
        path = tmp_path / "conformance.yml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_contract(path)

    return load_text
