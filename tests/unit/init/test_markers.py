from dsh_conformance.init.markers import select_markers


def test_markers_are_unique_to_their_value():
    prompts = {"a": "Base\nBe brief at level a, always.", "b": "Base\nBe brief at level b, always.", "off": "Base"}
    assert select_markers(prompts) == {"a": "Be brief at level a,", "b": "Be brief at level b,", "off": None}
