"""Evaluation: from genomes to values, on this rank or on others."""

from mpiga.evaluation.dispatch import Dispatcher, serve
from mpiga.evaluation.evaluator import Evaluator
from mpiga.evaluation.journal import Journal
from mpiga.evaluation.objective import Objective

__all__ = ["Dispatcher", "Evaluator", "Journal", "Objective", "serve"]
