"""Refusing an option that is not among those on offer."""

from collections.abc import Collection

from toposhape.errors import InputError


def check_choice(what: str, given: str, choices: Collection[str]) -> None:
    if not isinstance(given, str) or given not in choices:
        raise InputError(f"There is no {what} {given!r}. Choose from {', '.join(choices)}.")
