"""What the user and the model see equals the baselines that the author recorded."""

import json
from collections.abc import Callable
from functools import partial

import msgspec

from dsh_conformance.engine.artifacts import stage_artifact
from dsh_conformance.engine.baselines import get_baselines
from dsh_conformance.engine.case import Control, Findings, case
from dsh_conformance.engine.context import JobContext
from dsh_conformance.fixtures.startup import Mounted
from dsh_conformance.fixtures.ui import Ui, get_pixel_options
from dsh_conformance.steps.snapshots.baselines import UPDATE_OPTION, Baselines, Comparison
from dsh_conformance.steps.snapshots.normalization import normalize_text
from dsh_conformance.system.errors import InfrastructureError, Skip
from dsh_reports.model import Artifact, Finding, Level
lazy from dsh_conformance.steps.snapshots.images import compare_image

_STALE_BASELINE_FIX = f"If the surface was removed on purpose, delete that file. {UPDATE_OPTION} never deletes one."
_snapshot_case = partial(
    case,
    fix=f"If the change is intended, run again with {UPDATE_OPTION} and commit the baselines.",
    control=Control.CONTRACT,
    depends_on=("ui/load", "ui/render"),
)


@_snapshot_case(
    "ui/aria-snapshot",
    "Each surface must have the roles, names and text of its baseline.",
    why="It catches a lost control or a changed number, and reads the same on every machine.",
)
def check_aria_snapshot(context: JobContext, record: Ui) -> Findings:
    baselines, comparisons = get_baselines(context), {}
    for surface in record.visible_surfaces:
        label = surface.surface.label
        text = normalize_text(f"# {label}\n{surface.aria}" if label else surface.aria, record.ui.host.home)
        comparisons[surface.name] = baselines.compare_text(f"aria/{surface.name}", text)
    return (
        yield from _find_differences(
            baselines, "aria", "txt", comparisons, lambda name: record.list_evidence(f"open {name}")
        )
    )


@_snapshot_case(
    "ui/pixel-snapshot",
    "Each surface must look like its baseline for this environment.",
    why="It catches changes of layout and colour, which leave the text as it was.",
)
def check_pixel_snapshot(context: JobContext, record: Ui) -> Findings:
    if not (options := get_pixel_options(context.contract)):
        raise Skip("opt in with `snapshots: {pixels: true}` in conformance.yml")
    baselines, directory = get_baselines(context), f"pixels/{record.environment}"
    images = {surface.name: surface.image for surface in record.surfaces if surface.image}
    # Browsers update themselves, which must not disable this case silently.
    if images and not (baselines.update or baselines.list_files(directory, "png")):
        if not baselines.list_files("pixels", "png") or options.environment:
            path = baselines.format_path(baselines.directory / directory)
            reason = f"`pixels` is declared, but {path} has no baseline"
            raise InfrastructureError(f"{reason}. Record it with {UPDATE_OPTION}.")
        others = ", ".join(sorted(path.name for path in baselines.directory.glob("pixels/*")))
        message = f"nothing was compared: the baselines are for {others}, and this is {record.environment}"
        yield Finding(message, level="warn", fix=f"Record them here too, with {UPDATE_OPTION}.")
        return None
    comparisons, artifacts = {}, {}
    for name, image in images.items():
        comparisons[name], images_by_kind = compare_image(baselines, f"{directory}/{name}", image, options)
        artifacts[name] = tuple(
            stage_artifact(context, kind, f"{kind}.png", png) for kind, png in images_by_kind.items()
        )

    def list_artifacts(name: str) -> tuple[Artifact, ...]:
        return *artifacts.get(name, ()), *record.list_evidence("")

    return (yield from _find_differences(baselines, directory, "png", comparisons, list_artifacts))


@_snapshot_case(
    "ui/model-snapshot",
    "The prompt sections, tools and commands that the plugin adds must equal their baselines.",
    why="They are the plugin's interface to the model: a changed word changes its behaviour.",
    depends_on=("tarball/mount",),
)
def check_model_snapshot(context: JobContext, mounted: Mounted) -> Findings:
    baselines, added, home = get_baselines(context), mounted.added, mounted.host.home
    if not (added.sections or added.tools or added.commands or baselines.list_files("model", "txt")):
        raise Skip("the plugin adds no prompt section, tool or command")
    texts = {
        "prompt": "\n\n".join(f"## {section.name}\n\n{section.text}" for section in added.sections),
        "tools": _format_sorted_json(added.tools),
        "commands": _format_sorted_json(added.commands),
    }
    normalized = {name: normalize_text(text, home) for name, text in texts.items()}
    comparisons = {name: baselines.compare_text(f"model/{name}", text) for name, text in normalized.items()}
    return (yield from _find_differences(baselines, "model", "txt", comparisons))


def _format_sorted_json(items: object) -> str:
    sorted_items = sorted(msgspec.to_builtins(items), key=lambda item: str(item["name"]))
    return json.dumps(sorted_items, ensure_ascii=False, indent=2)


def _find_differences(
    baselines: Baselines,
    directory: str,
    extension: str,
    comparisons: dict[str, Comparison],
    list_artifacts: Callable[[str], tuple[Artifact, ...]] = lambda _: (),
) -> Findings:
    if not (files := baselines.list_files(directory, extension)):
        reason = f"no baseline yet; record one with {UPDATE_OPTION}" if comparisons else "no surface renders anything"
        raise Skip(reason)
    for name, comparison in comparisons.items():
        if comparison.state == "changed":
            message = f"{name} differs from its baseline\n{comparison.diff}"
            yield Finding(message, f"compare {name}", comparison.path, artifacts=list_artifacts(name))
        elif comparison.state == "missing":
            fix = f"Record it with {UPDATE_OPTION}."
            yield Finding(f"{name} has no baseline yet", f"compare {name}", level="warn", fix=fix)
    for file in sorted(files - {baselines.get_file(f"{directory}/{name}", extension) for name in comparisons}):
        name = file.relative_to(baselines.directory / directory).with_suffix("").as_posix()
        message = f"{name} has a baseline, but is no longer shown"
        level: Level = "warn" if baselines.update else "fail"
        yield Finding(message, f"compare {name}", baselines.format_path(file), level, _STALE_BASELINE_FIX)
    recorded_count = sum(comparison.state == "recorded" for comparison in comparisons.values())
    if recorded_count:
        return f"{recorded_count} recorded in {baselines.format_path(baselines.directory / directory)}"
