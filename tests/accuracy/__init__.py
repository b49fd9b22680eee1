"""Injects causes at known times and scores the verdicts of whylat against them."""
