"""Runs one command in a fresh guest and shows its output as it comes."""

import argparse
import dataclasses
import signal
import sys
import tempfile
from pathlib import Path

from .guest import Guest, joined_guests
from .machine import Process, RigError
from .paths import ROOT
from .specs import SPECS


def relay(process: Process) -> int:
    """Copies a command's output to ours, hands it Ctrl-C, and returns its exit status."""
    shown = {1: 0, 2: 0}
    previous = signal.signal(signal.SIGINT, lambda *_: process.signal(signal.SIGINT, group=True))
    try:
        while True:
            returncode = process.poll(0.2)
            for descriptor, stream in ((2, sys.stderr), (1, sys.stdout)):
                output = process.output(descriptor)
                stream.buffer.write(output[shown[descriptor]:])
                stream.flush()
                shown[descriptor] = len(output)
            if returncode is not None:
                return returncode if returncode >= 0 else 128 - returncode
    finally:
        signal.signal(signal.SIGINT, previous)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/guest", description=__doc__,
        epilog="The script starts in the checkout, which is read-only, with whylat and the test "
        "programs on its PATH. Example: scripts/guest --on 6.1 'whylat run -n 1000'")
    parser.add_argument("--on", choices=SPECS, default="6.12", help="the guest (default: 6.12)")
    parser.add_argument("--cpus", type=int, help="the number of CPUs")
    parser.add_argument("--append", default="", metavar="TEXT", help="more kernel arguments")
    parser.add_argument("--share", type=Path, metavar="DIR", help="a folder the guest may write")
    parser.add_argument("--server", metavar="SCRIPT",
                        help="boot the pair, and start this script on 192.0.2.2 first")
    parser.add_argument("script", help="a shell script")
    return parser.parse_args()


def _start(guest: Guest, script: str) -> Process:
    guest.directory = ROOT
    return guest.spawn("sh", "-c", f'PATH="$0:$0/programs:$PATH"\n{script}', guest.build)


def _run_on_pair(arguments: argparse.Namespace, shared: Path) -> int:
    client, server = joined_guests(shared)
    with client, server:
        serving = _start(server, arguments.server)
        serving.poll(2)
        status = relay(_start(client, arguments.script))
        serving.poll(1)
        print(f"--- {server.name}\n{serving.stderr}{serving.stdout}", end="", file=sys.stderr)
        return status


def _run_on_one(arguments: argparse.Namespace, shared: Path) -> int:
    spec = SPECS[arguments.on]
    spec = dataclasses.replace(spec, cpus=arguments.cpus or spec.cpus,
                               kernel_arguments=f"{spec.kernel_arguments} {arguments.append}")
    with Guest(spec, shared) as guest:
        return relay(_start(guest, arguments.script))


def main() -> int:
    arguments = _parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        shared = Path(arguments.share or scratch).resolve()
        shared.mkdir(parents=True, exist_ok=True)
        return (_run_on_pair if arguments.server else _run_on_one)(arguments, shared)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RigError as error:
        sys.exit(f"guest: {error}")
