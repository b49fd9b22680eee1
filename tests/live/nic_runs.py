"""Short runs on stand-in devices (tests/standin), against whylat and against perftest."""

from verbs_runs import PORT, document_of, words

TOKEN = {"WHYLAT_TOKEN": "stand-in"}


def start(host, command, *flags):
    """Each of the two hosts has a CPU of its own."""
    return host.spawn_whylat(command, "--cpu", 2 - host.number, "--timeout", 30, *words(flags),
                             env=TOKEN)


def serve(host, *flags):
    server = start(host, "serve", *flags)
    server.wait_for(r"listening on port|whylat run", interval=0.002)
    return server


def measure(host, *flags):
    return document_of(start(host, "run", "--no-trace -n 50 --json -", *flags).wait())


def facts(document):
    return document["facts"]["local"]


def start_perftest(host, operation, *flags, launcher=("",)):
    """The last word of `launcher` goes before the program's name."""
    return host.spawn("taskset", "-c", 2 - host.number, *launcher[:-1],
                      f"{launcher[-1]}ib_{operation}_lat", "-F", "-n", 50, *words(flags))


def serve_perftest(host, operation, *flags, launcher=("",)):
    server = start_perftest(host, operation, *flags, launcher=launcher)
    if "-R" in words(flags):
        host.fabric.wait_for_cm_listener()
    else:
        host.wait_for_listener(PORT)
    return server
