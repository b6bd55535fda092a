"""External programs as objectives."""

from mpiga.command.caller import CommandCaller
from mpiga.command.settings import Command

__all__ = ["Command", "CommandCaller"]
