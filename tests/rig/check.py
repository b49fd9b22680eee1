"""Runs every stage of `make check`, even after one fails, and adds up their results."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterator

from .paths import ROOT, is_debian_12

Tally = tuple[int, int]
STAGE_SECONDS = 900


def _count_unit_tests(output: str) -> Tally:
    match = re.search(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", output)
    total, failures, errors = map(int, match.groups()) if match else (0, 0, 0)
    return total - failures - errors, failures + errors


def _count_fuzzers(output: str) -> Tally:
    outcomes = re.findall(r"^fuzz \w+: (passed|failed)$", output, re.MULTILINE)
    return outcomes.count("passed"), outcomes.count("failed")


def _count_pytest(output: str) -> Tally:
    """A skipped test counts as failed: everything that the tests need is installed."""
    summaries = re.findall(r"^(\d+ \w+.*) in [\d.]+s", output, re.MULTILINE) or [""]
    counts = {word: int(number) for number, word in re.findall(r"(\d+) (\w+)", summaries[-1])}
    failed = sum(counts.get(word, 0) for word in ("failed", "error", "errors", "skipped"))
    return counts.get("passed", 0), failed


def _count_nothing(_: str) -> Tally:
    return 0, 0


@dataclass(frozen=True)
class Stage:
    targets: str
    count: Callable[[str], Tally] = _count_nothing
    # Made silently in the CPU time that the stage leaves idle. A later stage reports on them.
    meanwhile: str = ""


STAGES = (
    Stage("deps FOR=test", meanwhile="guest-images"),
    Stage("rig"),
    Stage("unit", _count_unit_tests),
    Stage("live", _count_pytest),
    Stage("arm64"),
    Stage("guest PYTEST_FLAGS=--brief", _count_pytest, meanwhile="lint-tidy sanitized-build"),
    Stage("lint"),
    Stage("sanitize", _count_unit_tests),
    Stage("fuzz", _count_fuzzers),
)
# The guests, the linters' versions and the tools that the live tests drive are Debian 12's.
STAGES_ELSEWHERE = (
    Stage("deps FOR=test"),
    Stage("all"),
    Stage("unit", _count_unit_tests),
    Stage("smoke", _count_pytest),
)
LEFT_OUT_ELSEWHERE = "Not run, since they need Debian 12: live, guest, lint, sanitize and fuzz."


def _yield_to_everything() -> None:
    """With autogroups, sessions share the CPUs equally whatever their tasks' policies are."""
    os.setsid()
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with contextlib.suppress(OSError):
        Path("/proc/self/autogroup").write_text("19")


@contextlib.contextmanager
def _make(targets: str, in_background: bool = False) -> Iterator["subprocess.Popen[str]"]:
    argv = ["timeout", "--verbose", "--kill-after=10", str(STAGE_SECONDS), "make",
            "--no-print-directory", "--keep-going", f"-j{len(os.sched_getaffinity(0))}"]
    with subprocess.Popen(argv + targets.split(), cwd=ROOT, stdin=subprocess.DEVNULL,
                          stdout=subprocess.DEVNULL if in_background else subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace",
                          preexec_fn=_yield_to_everything if in_background else None) as make:
        try:
            yield make
        except BaseException:
            make.terminate()
            raise


def _run(stage: Stage) -> Tally:
    lines = []
    background = _make(stage.meanwhile, True) if stage.meanwhile else contextlib.nullcontext()
    with background, _make(stage.targets) as make:
        assert make.stdout
        for line in make.stdout:
            if not re.fullmatch(r"  [A-Z]+ +\S+\n", line):  # Leave out "  CC    build/x.o".
                print(line, end="", flush=True)
                lines.append(line)
    passed, failed = stage.count("".join(lines))
    broke = make.returncode != 0 or (stage.count is not _count_nothing and not passed)
    return passed, max(failed, int(broke))


def main() -> int:
    if os.geteuid() != 0:
        sys.exit("The live tests load BPF programs: run 'sudo make check'.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    is_complete = is_debian_12()
    if is_complete:
        os.environ["WERROR"] = "1"
    passed = failed = 0
    summary = []
    for stage in STAGES if is_complete else STAGES_ELSEWHERE:
        print(f"== make {stage.targets}", flush=True)
        start = time.monotonic()
        stage_passed, stage_failed = _run(stage)
        passed, failed = passed + stage_passed, failed + stage_failed
        outcome = f"FAILED ({stage_failed})" if stage_failed else "ok"
        summary.append(f"{stage.targets.split()[0]:<10}{outcome:<14}{stage_passed or '':>6}"
                       f"{time.monotonic() - start:>6.0f} s")
    if not is_complete:
        summary.append(LEFT_OUT_ELSEWHERE)
    print("", *summary, f"{passed} passed, {failed} failed", sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
