"""Benchmarks; docs/performance.md describes them."""
