"""Applies `logging.yaml`."""

import logging.config
from importlib.resources import files

import yaml

from infoant.errors import BadSetting
from infoant.events import log, notify_log
from infoant.logs.digest import DigestHandler
from infoant.settings import Settings


def configure_logging(settings: Settings, *, quiet: bool = False) -> None:
    """Call this before forking, so that all workers share one digest.

    `quiet` is for commands that show their own progress: unless the operator has asked for
    more, they log only warnings and errors.
    """
    source = settings.logging or files("infoant") / "logging.yaml"
    try:
        logging.config.dictConfig({"disable_existing_loggers": False} | _read(source.read_bytes()))
    except (OSError, ValueError, TypeError, AttributeError, ImportError) as error:
        cause = f"{error}: {error.__cause__}" if error.__cause__ else error
        raise BadSetting("INFOANT_LOGGING", f"{source}: {cause}") from None

    if "log_level" in settings.model_fields_set:
        log.setLevel(settings.log_level.upper())
    elif quiet and not settings.logging:
        log.setLevel(logging.WARNING)
    if quiet or log.getEffectiveLevel() > logging.INFO:
        logging.getLogger("gunicorn.error").setLevel(logging.WARNING)
    _digest_notifications(settings.notify_interval)


def _read(document: bytes) -> dict[str, object]:
    try:
        config = yaml.safe_load(document)
    except yaml.MarkedYAMLError as error:
        # The parser's own message quotes the line, which may hold the mail password.
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise ValueError(f"line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("is not UTF-8 text") from None
    if not isinstance(config, dict):
        raise ValueError("holds no logging configuration")
    return config


def _digest_notifications(interval: float) -> None:
    """Files and consoles take each line at once; whatever sends messages gets digests."""
    senders = [each for each in notify_log.handlers if not isinstance(each, logging.StreamHandler)]
    for sender in senders:
        notify_log.removeHandler(sender)
    if senders:
        notify_log.addHandler(DigestHandler(senders, interval=interval))
