"""Keeps every point that is evaluated within the linear constraints."""

from mpiga.evaluation.linear.repair import LinearRepair, linear_repair

__all__ = ["LinearRepair", "linear_repair"]
