"""The errors that a user can put right. Each message names the cause and the remedy."""


class ToposhapeError(Exception):
    """Base of every error that the command reports with exit status 2."""


class InputError(ToposhapeError, ValueError):
    """A map, its labels or an option cannot be used as given."""


class WorkerError(InputError):
    """The workers of a scheduler cannot do the work. The map is not at fault."""


class ModelError(ToposhapeError, ValueError):
    """A model file is missing, damaged or too new."""


class OutputError(ToposhapeError):
    """A result cannot be written where or how it was asked for."""
