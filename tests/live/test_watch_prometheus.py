"""The alert rules and the dashboard of contrib/, against Prometheus and a running watch."""

import json
import re
from urllib.parse import urlencode

from rig.host import free_port
from rig.machine import wait_until
from rig.paths import ROOT
from rig.watching import Watcher, fetch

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


def test_prometheus_answers_every_query_of_the_dashboard(host):
    churn = host.spawn("taskset", "-c", 1, host.program("watch_subject"), "churn", 100)
    watcher = Watcher(host, "-p", churn.pid, "--rate", 1, "--max-series", 64)
    (host.directory / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "500ms", "evaluation_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "whylat",
                            "static_configs": [{"targets": [f"127.0.0.1:{watcher.port}"]}]}]}))
    port = free_port()
    host.spawn("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
               f"--web.listen-address=127.0.0.1:{port}").wait_for("Server is ready")

    def ask(what, **parameters):
        status, body = fetch(port, f"/api/v1/{what}?{urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)["data"]

    def has_data(query):
        return any(row["value"][1] != "NaN" for row in ask("query", query=query)["result"])

    queries = [target["expr"].replace("$__rate_interval", "1m").replace("$instance", ".*")
               for panel in json.loads(DASHBOARD.read_text())["panels"]
               for target in panel["targets"]]
    assert len(queries) > 10
    for query in queries + re.findall(r"whylat_\w+(?:\{.*?\})?", RULES.read_text()):
        wait_until(lambda: has_data(query), query, interval=0.2)
    wait_until(lambda: {rule["health"] for group in ask("rules")["groups"]
                        for rule in group["rules"]} == {"ok"}, "the rules to be evaluated")
