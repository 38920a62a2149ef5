"""Fire the plugin's timers early, but never ahead of work that would have ended first in real time."""

import time
from collections import Counter

from msgspec import Struct

from dsh_conformance.hosts.bridge.records import Activity, Timer
from dsh_conformance.hosts.host import Host

EARLY_TIMER_NOTE = "This happened only when dsh-conformance fired the timer before the plugin's other work had ended."
_RUNS_PER_INTERVAL = 3
_POLL_SECONDS = 0.02


class AccelerationLimits(Struct, frozen=True):
    min_age_seconds: float
    """Real time before a timer is fired. It covers work that is not tracked, such as a reply on an open pipe."""
    work_seconds: float
    """Work that lasts longer is taken to be permanent, such as a helper process, and is no longer waited for."""
    total_seconds: float
    startup_seconds: float = 0
    """For this long a timeout yields to every shorter timer, because it may guard a polling loop."""
    new_timers_per_site: int = 6
    """How many of the timers that one line of code creates during acceleration are fired."""
    max_delay_ms: int = 24 * 3600 * 1000
    """A longer timer is not fired."""


FAST_LIMITS = AccelerationLimits(min_age_seconds=0.08, work_seconds=2, total_seconds=10)
CAUTIOUS_LIMITS = AccelerationLimits(min_age_seconds=3, work_seconds=10, total_seconds=60, startup_seconds=10)


def has_recent_work(activity: Activity, limits: AccelerationLimits) -> bool:
    """Whether work is pending that may still end. A promise whose run has a timer open is waiting for that timer."""
    owner_ids = {timer.owner_id for timer in activity.timers}
    return any(
        work.age_seconds < limits.work_seconds and not (work.kind == "promise" and work.owner_id in owner_ids)
        for work in activity.work
    )


def is_blocked(timer: Timer, activity: Activity, limits: AccelerationLimits, elapsed_seconds: float) -> bool:
    """Whether `timer` would overlap its previous run, or precede work that it may guard."""
    if timer.age_seconds < limits.min_age_seconds:
        return True
    if timer.kind == "interval":
        return any(other.owner_id == timer.id for other in activity.timers) or any(
            work.owner_id == timer.id and (work.kind in ("child", "promise") or work.age_seconds < limits.work_seconds)
            for work in activity.work
        )
    shorter_timers = [other for other in activity.timers if other.ms < timer.ms]
    if shorter_timers and elapsed_seconds < limits.startup_seconds:
        return True
    # What a timer set up before acceleration began may be permanent, and must not hide a faulty timeout.
    if not timer.owner_id or timer.age_seconds > elapsed_seconds:
        return False
    return any(other.owner_id == timer.owner_id for other in shorter_timers) or any(
        work.owner_id == timer.owner_id and work.kind == "child" and work.age_seconds < elapsed_seconds
        for work in activity.work
    )


def accelerate_timers(host: Host, limits: AccelerationLimits, kinds: tuple[str, ...] = ("timeout", "interval")) -> None:
    """Fire the timers of `kinds` one at a time. Raises HostExitedError if a callback ends the host."""
    start_time = last_fire_time = time.monotonic()
    max_run_counts: dict[int, int] = {}
    new_timer_counts: Counter[str] = Counter()
    initial_ids = {timer.id for timer in host.bridge.get_activity(limits.max_delay_ms).timers}
    while (now := time.monotonic()) < start_time + limits.total_seconds:
        activity = host.bridge.get_activity(limits.max_delay_ms)
        for timer in activity.timers:
            if timer.id not in max_run_counts:
                is_new = timer.id not in initial_ids
                new_timer_counts[timer.call_site] += is_new
                is_excess = is_new and new_timer_counts[timer.call_site] > limits.new_timers_per_site
                max_run_counts[timer.id] = 0 if is_excess else timer.run_count + _RUNS_PER_INTERVAL
        remaining = [t for t in activity.timers if t.kind in kinds and t.run_count < max_run_counts[t.id]]
        ready = [timer for timer in remaining if not is_blocked(timer, activity, limits, now - start_time)]
        idle_seconds = now - last_fire_time
        must_wait = idle_seconds < limits.work_seconds and has_recent_work(activity, limits)
        if ready and not must_wait:
            timer = min(ready, key=lambda timer: (timer.run_count - max_run_counts[timer.id], timer.ms))
            host.bridge.fire_timer(timer.id, timer.run_count)
            last_fire_time = time.monotonic()
        elif must_wait or idle_seconds < (limits.work_seconds if remaining else 0) + FAST_LIMITS.min_age_seconds:
            host.process.wait(_POLL_SECONDS)
        else:
            return
