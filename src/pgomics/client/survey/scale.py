"""Decides how to bring values to a log scale, where no few genes hold most of the variance."""

from typing import Any, NamedTuple

import pandas as pd

from pgomics.text import counted

# Genes with a count in every sample; median-of-ratios has only them to go by.
_LEAST_SHARE_ALWAYS_SEEN = 0.05


class Plan(NamedTuple):
    """Arguments of `derive_dataset`, if any, and what to tell the reader."""

    arguments: dict[str, Any]
    explanation: str


def plan_scaling(info: dict[str, Any], genes: pd.DataFrame, samples: pd.DataFrame) -> Plan | None:
    if info["looks_like"] not in ("counts", "linear") or not _is_unlogged(info, genes):
        return None
    if info["minimum"] < 0:
        return Plan({}, "the values look linear, but some are negative, so they were not logged")
    if info["looks_like"] == "linear":
        return Plan({"transform": "log2"}, "the values look linear, so log2(value + 1) was taken")
    is_deep = (genes["min"] > 0).sum() >= _LEAST_SHARE_ALWAYS_SEEN * (genes["max"] > 0).sum()
    least_count = 10 if is_deep and (genes["max"] >= 10).mean() >= 0.1 else 1
    least_samples = min(3, (info["n_samples"] + 1) // 2)
    arguments = {
        "min_expression": least_count,
        "min_expressed_samples": least_samples,
        "transform": "median_of_ratios, log2" if is_deep else "cpm, log2",
    }
    explanation = (
        f"the values look like raw counts, so they were filtered (a count of {least_count} in"
        f" {counted(least_samples, 'sample')}), normalized"
        f" ({'median of ratios' if is_deep else 'counts per million'})"
        " and logged (log2 of value + 1)"
    )
    if n_empty := int((~(samples["max"] > 0)).sum()):
        arguments["samples"] = list(samples.loc[samples["max"] > 0, "sample"])
        explanation += f", leaving out {counted(n_empty, 'sample')} without any count"
    return Plan(arguments, explanation)


def _is_unlogged(info: dict[str, Any], genes: pd.DataFrame) -> bool:
    """Logs that were scaled and rounded are whole numbers too, but have no long upper tail."""
    means = genes["mean"].dropna()
    return bool(info["maximum"] >= 1000 or means.mean() > 1.25 * means.median() >= 0)
