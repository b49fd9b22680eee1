"""What `trace --verbs` adds to a program's verbs calls, on the stand-in device."""

import json
from functools import partial
from typing import Mapping

from rig.standin import INFINIBAND, Fabric, Nic

from .harness import Bench


def run(bench: Bench) -> None:
    with Fabric(bench.host.directory) as fabric:
        host, _ = fabric.pair(Nic("nic0", INFINIBAND, "net0"))
        trace = (str(host.binary), "trace", "--verbs", "--cpu", "1", "--")

        def cost(interface: str, *launcher: str) -> Mapping[str, float]:
            output = host.run(*launcher, "taskset", "-c", 1, host.program("verbs_cases"),
                              interface, "cost").stdout
            figures: dict[str, float] = json.loads(output.splitlines()[0])
            return figures

        for interface in ("classic", "extended"):
            figures = bench.compare({"alone": partial(cost, interface),
                                     "under trace": partial(cost, interface, *trace)},
                                    rounds=11, cleans_up=False)
            bench.figure_table(f"{interface} calls, ns", figures)
            for call, alone in figures["alone"].items():
                bench.at_most(f"{interface} {call}, ns added",
                              figures["under trace"][call] - alone, 100)
