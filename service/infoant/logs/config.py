"""Applies `logging.yaml`."""

import logging.config
from importlib.resources import files

from infoant.core.errors import BadSetting
from infoant.core.events import log, notify_log, settings_unknown
from infoant.core.masking.addresses import masked
from infoant.core.settings import Settings
from infoant.core.settings.loading import unknown_variables
from infoant.core.yamlfile import read_yaml
from infoant.logs.digest import DigestHandler


def configure_logging(settings: Settings, *, quiet: bool = False) -> None:
    """Sets up logging. Call it before forking, so that all workers share one digest.

    `quiet` is for commands that show their own progress: unless the operator has asked for more,
    they log only warnings and errors.
    """
    source = settings.logging or files("infoant") / "logging.yaml"
    try:
        logging.config.dictConfig({"disable_existing_loggers": False} | read_yaml(source))
    except (OSError, ValueError, TypeError, AttributeError, ImportError) as error:
        cause = f"{error}: {error.__cause__}" if error.__cause__ else error
        raise BadSetting("INFOANT_LOGGING", f"{source}: {cause}") from None

    # The built-in format shows no thread's or process's name, so no line needs to look them up.
    logging.logThreads = logging.logMultiprocessing = settings.logging is not None
    if "log_level" in settings.model_fields_set:
        log.setLevel(settings.log_level.upper())
    elif quiet and not settings.logging:
        log.setLevel(logging.WARNING)
    if quiet or log.getEffectiveLevel() > logging.INFO:
        logging.getLogger("gunicorn.error").setLevel(logging.WARNING)
    logging.getLogger("gunicorn.error").addFilter(_mask_keys)
    _digest_notifications(settings.notify_interval)
    for variable, nearest in unknown_variables().items():
        settings_unknown(ignored=variable, didYouMean=nearest)


def _mask_keys(record: logging.LogRecord) -> bool:
    """Masks a record of gunicorn's, which quotes a bad request with any `apikey` in it."""
    record.msg = masked(record.getMessage())
    record.args = None
    if record.exc_info and (error := record.exc_info[1]) and masked(str(error)) != str(error):
        record.exc_info = None
    return True


def _digest_notifications(interval: float) -> None:
    """Files and consoles take each line at once; whatever sends messages gets digests."""
    senders = [each for each in notify_log.handlers if not isinstance(each, logging.StreamHandler)]
    for sender in senders:
        notify_log.removeHandler(sender)
    if senders:
        notify_log.addHandler(DigestHandler(senders, interval=interval))
