"""Capture each surface and each shot of the contract, in every theme and language."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import msgspec
lazy from playwright.sync_api import Browser

from dsh_conformance.browser.capture import capture_screenshot
from dsh_conformance.browser.fonts import has_chinese_font
from dsh_conformance.browser.launch import launch_browser
from dsh_conformance.browser.navigation import CHAT, DEMO_ROUTE
from dsh_conformance.browser.observations import Surface
from dsh_conformance.browser.tab import DisplayOptions, Language, PageError, Theme
from dsh_conformance.browser.web_ui import WebUi
from dsh_conformance.contract.node import format_suggestion
from dsh_conformance.contract.ui import Shot
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.browser import DemoSession, acquire_demo_session, has_client
from dsh_conformance.hosts.faults import HostFault
from dsh_conformance.screenshots.captions import PAGE_CAPTIONS, build_caption
from dsh_conformance.screenshots.directory import ScreenshotDirectory
from dsh_conformance.screenshots.manifest import DemoInfo, ScreenshotManifest
from dsh_conformance.screenshots.shot_steps import EnglishRun, needs_english_run, run_shot_steps
from dsh_conformance.screenshots.video import VideoRecorder
from dsh_conformance.steps.demo import get_demo, get_demo_time_ms
from dsh_conformance.steps.errors import ExpectationError
from dsh_conformance.system.errors import UsageError

_CHINESE = re.compile(r"[\u4e00-\u9fff]")


@dataclass(frozen=True)
class ScreenshotOptions:
    output_directory: Path
    themes: Sequence[Theme]
    languages: Sequence[Language]
    scale: int = 1
    only: Sequence[str] = ()
    """Names of surfaces and shots. Empty means all."""
    records_video: bool = False


class ScreenshotRunner:
    def __init__(self, context: JobContext, options: ScreenshotOptions, log: Callable[[str], object]) -> None:
        self._context, self._options, self._log = context, options, log
        self._stack = ExitStack()
        self.directory = ScreenshotDirectory(options.output_directory, context.contract.secrets)
        self.lacks_font = False
        """Whether a screenshot was omitted because no font has its Chinese characters."""
        package, demo = context.package, get_demo(context.contract)
        digest = hashlib.sha256(msgspec.json.encode(demo)).hexdigest()
        now = datetime.fromtimestamp(get_demo_time_ms(demo) / 1000, UTC).isoformat()
        data = DemoInfo("contract" if context.contract.demo else "built-in", digest, now)
        plugin = {"name": package.name, "version": package.version, "sha256": package.sha256}
        version, notes = context.release.version, context.run.notes
        self._manifest = ScreenshotManifest(plugin=plugin, host=version, data=data, notes=notes)

    def capture_all(self) -> ScreenshotManifest:
        context, options, shots = self._context, self._options, self._context.contract.shots
        surface_names = [name for name in options.only if name not in shots]
        if surface_names and not has_client(context):
            suggestion = format_suggestion(surface_names[0], shots, "shots")
            raise UsageError(f'there is no shot "{surface_names[0]}". {suggestion}')
        options.output_directory.mkdir(parents=True, exist_ok=True)
        with self._stack:
            if has_client(context) and (surface_names or not options.only):
                with self._record_exception(""), acquire_demo_session(context) as demo:
                    for language in options.languages:
                        with self._start_web_ui(demo, language) as ui:
                            self._capture_surfaces(ui, surface_names)
            for name, shot in shots.items():
                if name in options.only or not options.only:
                    with self._record_exception(f"shot {name}: "):
                        self._capture_shot(name, shot)
        self.directory.write_index(self._manifest)
        return self._manifest

    def _capture_surfaces(self, ui: WebUi, names: list[str]) -> None:
        manifest, language = self._manifest, ui.display.language
        try:
            surfaces = [ui.find_surface(name) for name in names] or ui.wait_for_surfaces()
        except PageError as error:
            raise UsageError(f"--only: {error}") from None
        for surface in surfaces:
            if (mounted := ui.open_surface(surface)) and mounted.box:
                self._capture_themes(ui, surface.name, build_caption(surface, ui.list_surfaces(), language), surface)
            elif not ui.has_crashed(surface) and surface.name not in manifest.not_shown:
                manifest.not_shown.append(surface.name)
        if not names and not ui.list_errors() and not any(image.language == language for image in manifest.images):
            ui.navigate([CHAT])  # A client may restyle the page without filling any slot.
            self._capture_themes(ui, "conversation", PAGE_CAPTIONS[language], None)
        self._record_errors(ui.list_errors())

    def _capture_shot(self, name: str, shot: Shot) -> None:
        """Steps can save settings, so each language gets a new host."""
        languages, english_run = self._options.languages, EnglishRun()
        first_languages: list[Language] = ["en"] if needs_english_run(shot) else []
        for language in dict.fromkeys([*first_languages, *languages]):
            with acquire_demo_session(self._context) as demo, self._start_web_ui(demo, language) as ui:
                is_recorded = self._options.records_video and language in languages
                recorder = VideoRecorder(ui, self._options.themes if is_recorded else ())
                run_shot_steps(demo, ui, shot, english_run, recorder.add_frame)
                if errors := ui.list_errors():
                    raise PageError(errors[0])
                if language in languages:
                    caption = (language == "zh" and shot.caption_zh) or shot.caption or name
                    self._capture_themes(ui, name, caption, ui.current_surface)
                    for display, content in () if self.lacks_font else recorder.encode_videos():
                        self.directory.add_video(self._manifest, name, caption, display, content)
                self._record_errors(ui.list_errors())

    def _capture_themes(self, ui: WebUi, name: str, caption: str, surface: Surface | None) -> None:
        if not self._has_chinese_font and _CHINESE.search(ui.read_text()):
            self.lacks_font = True
            return
        for theme in self._options.themes:
            ui.set_theme(theme)
            screenshot = capture_screenshot(ui, surface)
            if surface and ui.has_crashed(surface):
                return
            self.directory.add_images(self._manifest, name, caption, ui.display, screenshot)
            if screenshot.is_truncated and name not in self._manifest.truncated:
                self._manifest.truncated.append(name)
        self._log(f"{name} ({ui.display.language})")

    @cached_property
    def _browser(self) -> Browser:
        return self._stack.enter_context(launch_browser(self._context.temp_scope))

    @cached_property
    def _has_chinese_font(self) -> bool:
        return has_chinese_font(self._browser)

    @contextmanager
    def _start_web_ui(self, demo: DemoSession, language: Language) -> Iterator[WebUi]:
        self._manifest.browser = f"Chromium {self._browser.version}"
        display = DisplayOptions(self._options.themes[0], language, self._options.scale)
        with demo.open_web_ui(self._browser, display) as ui:
            if rows := demo.list_broken_rows():
                raise PageError(ui.normalize_paths(f'row "{rows[0].id}" {rows[0].state_description}'))
            ui.start()
            ui.navigate(DEMO_ROUTE)
            yield ui

    @contextmanager
    def _record_exception(self, prefix: str) -> Iterator[None]:
        try:
            yield
        except (PageError, HostFault, ExpectationError) as error:
            self._record_errors([f"{prefix}{error}"])

    def _record_errors(self, errors: list[str]) -> None:
        self._manifest.errors += [error for error in errors if error not in self._manifest.errors]
