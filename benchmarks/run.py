"""Time whole commands as multiples of B, the bare host start, which is measured between them.

python benchmarks/run.py [--runs N] [--memory] [JOB...]
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import click
import plugins
import psutil
from bare import BareHost

from dsh_conformance.cases.registry import REGISTRY
from dsh_conformance.engine.context import RunContext

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-m", "dsh_conformance"]
PYTEST = [sys.executable, "-m", "pytest", "test_one.py"]


@dataclass
class Job:
    target: float | None
    arguments: list[str]
    plugin: dict = field(default_factory=dict)
    copy_count: int = 1
    exit_code: int = 0
    is_default: bool = True
    program: list[str] = field(default_factory=lambda: COMMAND)


FOCUS = str(ROOT / "examples/focus")
JOBS = {
    "help": Job(0.25, ["--help"], copy_count=0),
    "explain": Job(0.25, ["explain", "persistence/resume"], copy_count=0),
    "contract-error": Job(0.25, ["check", "--contract", "wrong.yml"], exit_code=2),
    "tarball": Job(3, ["check", "--only", "tarball"]),
    "rerun": Job(3, ["check", "--only", "turns/commands"], {"broken": True}, exit_code=1),
    "rerun-browser": Job(7, ["check", "--only", "ui/render"], {"broken": True, "client": True}, exit_code=1),
    "check": Job(7, ["check"]),
    "contract": Job(10, ["check"], {"settings": 1}),
    "surfaces": Job(13, ["check"], {"client": True}),
    "focus": Job(15, ["check", FOCUS], copy_count=0),
    "shots": Job(8, ["shots", "--out", "shots", "--theme", "light", "--lang", "en"], {"client": True}),
    **{
        name: Job(None, arguments, plugin, copy_count, is_default=False)
        for name, arguments, plugin, copy_count in (
            ("200-tools", ["check"], {"tools": 200}, 1),
            ("10000-files", ["check"], {"files": 10_000}, 1),
            ("10-settings", ["check"], {"settings": 10}, 1),
            ("1-scenario", ["check", "--only", "scenario"], {"scenarios": 1}, 1),
            ("10-scenarios", ["check", "--only", "scenario"], {"scenarios": 10}, 1),
            ("100-scenarios", ["check", "--only", "scenario"], {"scenarios": 100}, 1),
            ("10-plugins", ["check", "--only", "tarball"], {}, 10),
            ("4-clients", ["check"], {"client": True}, 4),
            ("50-plugins", ["check", "--only", "tarball"], {}, 50),
        )
    },
    "empty-cache": Job(None, ["check", "--only", "tarball"], is_default=False),
    "tox": Job(None, ["-c", str(ROOT), "-e", "conformance", "--"], is_default=False, program=["tox"]),
    "pytest": Job(None, ["-p", "dsh_conformance.testing", "--dsh-plugin"], is_default=False, program=PYTEST),
}


def get_cpu_seconds() -> float:
    """The whole machine's CPU time, which counts every process of a job however it ends."""
    times = psutil.cpu_times()
    return times.user + times.system


def measure_command(
    arguments: list[str], cwd: Path, exit_code: int, env: dict[str, str], *, memory: bool = False
) -> tuple[float, int]:
    """Wall seconds and, if asked, the peak memory of the whole process tree, with shared pages counted once."""
    with (cwd / "output.txt").open("wb") as output:
        start_time = time.perf_counter()
        process, peak_bytes = psutil.Popen(arguments, cwd=cwd, env=env, stdout=output, stderr=output), 0
        while True:
            try:
                process.communicate(timeout=0.5 if memory else None)
                break
            except subprocess.TimeoutExpired:
                with suppress(psutil.Error):
                    peak_bytes = max(
                        peak_bytes, sum(member.memory_full_info().pss for member in [process, *process.children(True)])
                    )
        duration_seconds = time.perf_counter() - start_time
    if process.returncode != exit_code:
        sys.exit(f"{' '.join(arguments)} exited with {process.returncode}:\n{(cwd / 'output.txt').read_text('utf-8')}")
    return duration_seconds, peak_bytes


@click.command(help=__doc__)
@click.option("--runs", default=3, show_default=True)
@click.option("--memory", is_flag=True, help="Sample memory too, which slows the job. Linux only.")
@click.argument("names", nargs=-1, type=click.Choice([*JOBS, "by-hand"]))
def main(runs: int, memory: bool, names: tuple[str, ...]) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed copy is compiled
    with RunContext(REGISTRY) as run_context, tempfile.TemporaryDirectory() as directory:
        bare, cwd = BareHost(run_context), Path(directory)
        (cwd / "wrong.yml").write_text("setings: {}", "utf-8")
        (cwd / "test_one.py").write_text("def test(dsh_agent): assert dsh_agent.say('Hello').requests", "utf-8")
        warmup_plugin = plugins.write_plugin(cwd / "warmup", client=True)
        measure_command(
            [*COMMAND, "check", "--only", "tarball,turns/web,ui/load", str(warmup_plugin)], cwd, 0, dict(os.environ)
        )
        print(f"{'job':<16}{'seconds':>8}{'B':>7}{'x B':>7}{'target':>8}{'floor':>7}{'peak MB':>9}")
        for name in names or ["by-hand", *(name for name, job in JOBS.items() if job.is_default)]:
            job = JOBS.get(name, Job(None, []))
            directories = [
                plugins.write_plugin(cwd / f"{name}-{index}", **job.plugin) for index in range(job.copy_count)
            ]
            timings, start_times, cpu_times = [], [], []
            for run in range(runs):
                start_times += [bare.measure_start(), bare.measure_start()]
                cache = {"DSH_CONFORMANCE_CACHE": str(cwd / f"cache-{run}")} if name == "empty-cache" else {}
                arguments = [*job.program, *job.arguments, *map(str, directories)]
                cpu_before = get_cpu_seconds()
                if name == "by-hand":
                    timings.append((bare.measure_lifecycle(directories[0]), 0))
                else:
                    timings.append(
                        measure_command(arguments, cwd, job.exit_code, {**os.environ, **cache}, memory=memory)
                    )
                cpu_times.append(get_cpu_seconds() - cpu_before)
            duration_seconds, start_seconds = (
                statistics.median(duration_seconds for duration_seconds, _ in timings),
                statistics.median(start_times),
            )
            peak_mb = max(peak_bytes for _, peak_bytes in timings) >> 20
            floor = statistics.median(cpu_times) / psutil.cpu_count() / start_seconds
            ratio = duration_seconds / start_seconds
            times = f"{duration_seconds:8.2f}{start_seconds:7.2f}{ratio:7.2f}{job.target or '':>8}{floor:7.2f}"
            print(f"{name:<16}{times}{peak_mb or '':>9}", flush=True)


if __name__ == "__main__":
    main()
