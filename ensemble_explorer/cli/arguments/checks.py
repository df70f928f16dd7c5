"""The arguments of the commands that check a model."""

from .shared import Command

COMMANDS: list[Command] = []
