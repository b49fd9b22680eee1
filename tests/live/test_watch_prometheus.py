"""The alert rules and the dashboard of contrib/, against Prometheus and a running watch."""

import json
import re
from urllib.parse import urlencode

from rig.host import free_port
from rig.machine import wait_until
from rig.paths import ROOT
from rig.watching import Watcher, fetch, stop_for

RULES = ROOT / "contrib/prometheus/alerts.yml"
DASHBOARD = ROOT / "contrib/grafana/whylat.json"


def test_each_alert_fires_when_it_should(host):
    host.run("promtool", "test", "rules", ROOT / "tests/data/alerts_test.yml")
    assert RULES.read_text().count("- alert:") == 7


def test_the_manual_lists_every_metric():
    exported = set(re.findall(r'"((?:whylat|process)_\w+)"',
                              (ROOT / "user/output/prometheus/metric_names.c").read_text()))
    assert exported == set(re.findall(r"^\| `((?:whylat|process)_\w+)",
                                      (ROOT / "docs/watch.md").read_text(), re.MULTILINE))


class Prometheus:
    def __init__(self, host, watcher, interval):
        self.port = free_port()
        (host.directory / f"{self.port}.yml").write_text(json.dumps({
            "global": {"scrape_interval": interval, "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "whylat",
                                "static_configs": [{"targets": [f"127.0.0.1:{watcher.port}"]}]}]}))
        host.spawn("prometheus", f"--config.file={self.port}.yml",
                   f"--storage.tsdb.path=data{self.port}",
                   f"--web.listen-address=127.0.0.1:{self.port}").wait_for("Server is ready")

    def ask(self, what, **parameters):
        status, body = fetch(self.port, f"/api/v1/{what}?{urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)["data"]

    def wait_for(self, query):
        """The first value of the query that is a number."""
        return float(wait_until(
            lambda: [row["value"][1] for row in self.ask("query", query=query)["result"]
                     if row["value"][1] != "NaN"], query, interval=0.2)[0])


def test_two_prometheus_servers_both_see_a_first_time_culprit(host):
    subject = host.spawn("sh", "-c", "while :; do :; done")
    watcher = Watcher(host, "-p", subject.pid, "--threshold", "100ms")
    servers = [Prometheus(host, watcher, interval) for interval in ("300ms", "2s")]
    for server in servers:
        server.wait_for("up == 1")
    stop_for(subject, host, 1)
    lost = 'whylat_lost_seconds_total{kind="stopped"}'
    for server in servers:
        server.wait_for('ALERTS{alertname="WhylatTimeLost", kind="stopped", alertstate="firing"}')
        assert server.wait_for(f"min_over_time({lost}[5m])") == 0
        assert server.wait_for(f"max_over_time({lost}[5m])") > 0.8
        assert server.wait_for("sum(resets(whylat_lost_seconds_total[5m]))") == 0


def test_prometheus_answers_every_query_of_the_dashboard(host):
    churn = host.spawn("taskset", "-c", 1, host.program("watch_subject"), "churn", 100)
    watcher = Watcher(host, "-p", churn.pid, "--rate", 1, "--max-series", 64)
    server = Prometheus(host, watcher, "500ms")
    queries = [target["expr"].replace("$__rate_interval", "1m").replace("$instance", ".*")
               for panel in json.loads(DASHBOARD.read_text())["panels"]
               for target in panel["targets"]]
    assert len(queries) > 10
    for query in queries + re.findall(r"whylat_\w+(?:\{.*?\})?", RULES.read_text()):
        server.wait_for(query)
    wait_until(lambda: {rule["health"] for group in server.ask("rules")["groups"]
                        for rule in group["rules"]} == {"ok"}, "the rules to be evaluated")
