"""index.html in a real browser."""

import pytest
lazy from axe_playwright_python.sync_playwright import Axe

from dsh_conformance.browser.launch import launch_browser
from dsh_reports.formats import page
from support.reports import INJECTION_STRINGS, create_filled_report, create_typical_report

pytestmark = pytest.mark.host


@pytest.fixture(scope="module")
def browser(run_context):
    with launch_browser(run_context.temp_scope) as launched:
        yield launched


@pytest.fixture
def open_report(browser, tmp_path):
    """Opens a report's page from an otherwise empty directory."""
    tab = browser.new_page(bypass_csp=True)
    requests = []
    tab.on("request", lambda request: requests.append(request.url))

    def open_page(report):
        (file := tmp_path / "alone/index.html").parent.mkdir()
        file.write_text(page.render(report, tmp_path), "utf-8")
        tab.goto(file.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
        return tab

    yield open_page
    tab.close()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_page_shows_everything_and_is_legible(open_report, tmp_path, scheme):
    tab = open_report(create_typical_report(tmp_path))
    tab.emulate_media(color_scheme=scheme)
    assert tab.inner_text("h1") == "Does not conform"
    cells = ["pass, 1 known", "fail, claimed but broken", "not run", "fail, works but refused"]
    assert tab.locator("#matrix td").all_inner_texts() == cells
    tab.get_by_role("link", name="claimed but broken").click()
    run = tab.locator(":target")
    run.get_by_text("Transcript").click()
    assert all(text in run.inner_text() for text in ("Dial: 0.7", "dial_set was never called", "office-to-pdf"))
    assert "Server functions that ran: 99% (299/300)" in run.inner_text()
    assert run.locator(".uncovered tbody tr").first.inner_text().split() == [
        "exportHistory",
        "src/history.ts:41",
        "1,830",
    ]
    assert run.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)") == [480, 480]
    assert run.locator(".added").last.inner_text().strip() == "+button <b>Keep</b>"
    assert Axe().run(tab).response["violations"] == []
    tab.screenshot(path=tmp_path / f"{scheme}.png", full_page=True)
    tab.set_viewport_size({"width": 380, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 380


def test_injected_markup_is_escaped_even_without_the_content_policy(open_report):
    tab = open_report(create_filled_report("".join(INJECTION_STRINGS), " ".join(INJECTION_STRINGS)))
    assert tab.title() == "Could not judge - DSH conformance"
    assert tab.locator("script, img").count() == 0
    assert INJECTION_STRINGS[0] in tab.inner_text("header")
