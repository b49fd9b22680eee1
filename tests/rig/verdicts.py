"""Reads and checks the JSON documents of `whylat run` and `whylat trace`."""

from typing import Any

from .machine import Document

KINDS = {"timer", "irq", "ipi", "nmi", "softirq", "preempt", "throttled", "stopped", "blocked",
         "fault", "syscall", "transport", "stall", "fabric", "code", "signal", "disk", "network",
         "late"}


def causes(holder: Document, **wanted: Any) -> list[Document]:
    """The causes of a result or an outlier whose keys have the wanted values."""
    return [cause for cause in holder["causes"]
            if all(cause.get(key) == value for key, value in wanted.items())]


def blamed_ns(holder: Document, **wanted: Any) -> int:
    return sum(cause["ns"] for cause in causes(holder, **wanted))


def _check_sum(holder: Document) -> None:
    for cause in holder["causes"]:
        assert cause["kind"] in KINDS and cause["side"] in ("local", "remote"), cause
        assert cause["ns"] >= 0, cause
        assert ("root" in cause) == ("chain" in cause), cause
        assert "root" not in cause or (cause["kind"] == "blocked" and cause["chain"]), cause
        assert not cause.get("sampled") or not cause.get("traced_ns"), cause
    assert holder["unexplained_ns"] >= 0
    assert blamed_ns(holder) + holder["unexplained_ns"] == holder["excess_ns"]


def check_invariants(document: Document) -> None:
    """What holds for every document, whatever happened during the run."""
    assert document["schema"] == 1
    assert document["lost"]["events"] == sum(document["lost"].get("reasons", {}).values())
    for result in document["results"]:
        latency = result["latency"]
        if latency["count"]:
            ordered = [latency[key] for key in ("min", "p50", "p99", "p99_9", "max")]
            assert ordered == sorted(ordered)
            assert latency["min"] <= latency["mean"] <= latency["max"]
        _check_sum(result)
        if "typical" in result:
            assert sum(part["ns"] for part in result["typical"]) == latency["p50"]
        assert len(result["outliers"]) <= result["outlier_count"] <= latency["count"]
        durations = [outlier["duration_ns"] for outlier in result["outliers"]]
        assert durations == sorted(durations, reverse=True)
        assert all(duration > result["threshold_ns"] for duration in durations)
        if not document.get("narrowed") and (latency["max"] or 0) > result["threshold_ns"]:
            assert durations[0] == latency["max"], "worst is not max"
        for outlier in result["outliers"]:
            _check_sum(outlier)
            assert outlier["excess_ns"] <= outlier["duration_ns"] <= latency["max"]
            times = [cause["ns"] for cause in outlier["causes"]]
            assert times == sorted(times, reverse=True)


def check_job(document: Document) -> None:
    """What holds for every document of an MPI job."""
    job = document["job"]
    _check_sum(job | {"excess_ns": job["cost_ns"]})
    assert job["cost_ns"] == sum(result["excess_ns"] for result in document["results"])
    assert job["late_calls"] == sum(result["outlier_count"] for result in document["results"])
    for result in document["results"]:
        assert result["name"].startswith("MPI")
        assert len(result["outliers"]) <= result["outlier_count"] <= result["latency"]["count"]
        for holder in (result, *result["outliers"]):
            _check_sum(holder)
            for cause in holder["causes"]:
                assert (cause["rank"] is None) == (cause["kind"] == "fabric"), cause
        for outlier in result["outliers"]:
            assert outlier["duration_ns"] <= result["latency"]["max"]
