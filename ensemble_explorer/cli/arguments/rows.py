"""The arguments of the commands that advise many rows."""

from .shared import Command

COMMANDS: list[Command] = []
