"""Sets up logging from `logging.yaml`, and sends notifications."""

from infoant.logs.config import configure_logging
from infoant.logs.formatter import LineFormatter
from infoant.logs.webhook import WebhookHandler

__all__ = ["LineFormatter", "WebhookHandler", "configure_logging"]
