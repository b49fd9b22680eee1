"""Starts every tool and module that the build, the linters and the tests use, and names the gaps.

    python3 -m rig.tools SCRATCH_FOLDER [PROGRAM...]
"""

import ast
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Iterator, Optional

from .paths import ROOT

PATH = "/usr/sbin:/usr/bin"
_RUNNERS = {"run", "spawn", "tool", "which", "Popen", "call", "check_output", "_installed"}
_BROKEN = "Cannot find module|ModuleNotFoundError|Can't locate|error while loading|bad interpreter"
_SOURCE = "echo 'int main(void) { return 0; }' >main.c; "
_FUZZER = "echo 'int LLVMFuzzerTestOneInput(void) { return 0; }' >fuzz.c; "
_MAKE = f"make -s -C {shlex.quote(str(ROOT))} BUILD=$PWD "
_PAGE = ("from rig.browser import Chromium, Firefox\n"
         "with Chromium() as a, Firefox() as b: assert a.evaluate('6') * b.evaluate('7') == 42")

# Real work, since many tools load their parts only when they need them.
JOBS = {
    "build": _MAKE + "$PWD/guest-agent $PWD/generated/perfetto.pb-c.o $PWD/generated/hold.skel.h "
                     "$PWD/man/whylat.1",
    "C++": _SOURCE + "g++ -x c++ -include string main.c",
    "arm64": _SOURCE + "aarch64-linux-gnu-g++ -x c++ -include string main.c",
    "sanitizers": _FUZZER + "clang -fsanitize=address,undefined,fuzzer fuzz.c",
    "lint C": _MAKE + "lint FILES=user/base/log.c",
    "lint shell": _MAKE + "lint FILES=.ci/run",
    "lint Python": _MAKE + "lint FILES=tests/rig/paths.py",
    "lint JavaScript": _MAKE + "lint FILES=user/output/html/page/main.js",
    "test modules": f"cd {shlex.quote(str(ROOT))}; python3 -m pytest -p no:cacheprovider "
                    "--collect-only tests/live tests/guest >/dev/null; "
                    "python3 -c 'import rig.check, rig.demo, rig.download'",
    "browser": f"python3 -c {shlex.quote(_PAGE)}",
    "man": "man -l man/whylat.1",
}


def _text(node: ast.expr) -> str:
    if isinstance(node, (ast.List, ast.Tuple)) and node.elts:
        return _text(node.elts[0])
    if isinstance(node, ast.JoinedStr):
        return "".join(_text(part) or "$_" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _commands_in(source: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and node.args:
            callee = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            if callee in _RUNNERS:
                yield _text(node.args[0])
            elif callee in ("sh", "defer"):
                yield from re.findall(r"(?:^|[;|&(\n])\s*([\w.+-]+)(?=\s|$)", _text(node.args[0]))


def programs_that_tests_run() -> list[str]:
    """Those of this host's programs whose names start a command in a test or a rig."""
    files = [file for folder in ("live", "guest", "rig")
             for file in (ROOT / "tests" / folder).rglob("*.py")]
    words = {word for file in files for word in _commands_in(file.read_text())}
    path = f"{os.environ['PATH']}:{PATH}"
    return sorted(word for word in words if "/" not in word and shutil.which(word, path=path))


def _run(script: str, folder: Path) -> "subprocess.CompletedProcess[str]":
    env = {"PATH": PATH, "HOME": str(folder), "PYTHONPATH": str(ROOT / "tests")}
    return subprocess.run(["sh", "-ec", script], cwd=folder, env=env, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace")


def _why_it_does_not_start(program: str, folder: Path) -> Optional[str]:
    path = shutil.which(program, path=PATH)
    if not path:
        return "no package of scripts/install-packages has it"
    with open(path, "rb") as file:
        is_script = file.read(2) == b"#!"
    # The dynamic loader can load a program and its libraries without running it.
    output = _run(f"timeout 20 {path} --help" if is_script else f"ldd {path}", folder).stdout
    return output if re.search(f"{_BROKEN}|=> not found", output) else None


def main(folder: Path, programs: list[str]) -> int:
    gaps = {name: _why_it_does_not_start(name, folder) for name in programs}
    for name, script in JOBS.items():
        if (done := _run(script, folder)).returncode:
            gaps[name] = done.stdout[-1500:] or "it failed"
    for name, gap in gaps.items():
        if gap:
            print(f"== {name}: {gap}")
    return int(any(gaps.values()))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
