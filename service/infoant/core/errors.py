"""Errors that cross layers. Each words its own message, which is safe to show and to log."""


class InfoantError(Exception):
    """The work failed, for a reason that a user can act on."""


class UsageError(InfoantError):
    """What the user gave is wrong, so trying again will not help."""


class BadSetting(UsageError):
    """A setting is wrong. `name` says which, as the operator wrote it."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name}: {problem}")
        self.name = name


class BadParameter(UsageError):
    """A request's parameter is wrong. `name` says which."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{name}: {problem}")
        self.name = name
        self.problem = problem


class DatabaseFault(InfoantError):
    """A job cannot go on with its database."""


class DatabaseUnusable(DatabaseFault):
    """A database cannot be reached, or is not one that this service may write to."""


class Superseded(InfoantError):
    """Another process has taken this work over."""


class Busy(InfoantError):
    """The same request will work later."""


class NoThread(Busy):
    """The system would not start a thread."""

    def __init__(self) -> None:
        super().__init__("no thread could be started; the process may be short of memory")


class QueueFull(Busy):
    """The ledger holds as many unfinished items as it may."""

    def __init__(self, limit: int) -> None:
        super().__init__(f"the queue is full ({limit:,} unfinished items); try again later")
