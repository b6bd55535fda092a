"""External programs as objectives."""

from mpiga.evaluation.command.caller import CommandCaller
from mpiga.evaluation.command.settings import Command

__all__ = ["Command", "CommandCaller"]
