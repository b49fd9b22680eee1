"""A network that drops every packet is named as the cause, and the peer is not."""

import re

import pytest
from verbs_runs import serve, start


# Soft-RoCE fails a request that its own host refuses, and retries for ever after a silent loss.
@pytest.mark.parametrize("queue", ["pfifo limit 0", "netem loss 100%"], ids=["refused", "silent"])
def test_total_loss_is_not_called_a_disconnection(pair, queue):
    client, server = pair
    serve(server, "--once")
    run = start(client, "run", server.address, "--no-trace -D 100 --op read --timeout 5")
    run.wait_for("measuring")
    client.defer(f"tc qdisc delete dev {client.link} root")
    client.sh(f"tc qdisc add dev {client.link} root {queue}")
    message = run.wait(status=1).stderr
    assert re.search("loses (no|its) packets|network is down", message), message
    assert not re.search("disconnected|died|larger", message), message
