"""The formatter that the built-in `logging.yaml` uses."""

import logging


class LineFormatter(logging.Formatter):
    """Python's formatter, but it writes out each second's date and time only once.

    A crawl logs thousands of lines in a second, and formatting the time is slow.
    """

    _latest = (-1, "")  # a Unix time in whole seconds, and its text

    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:
        if datefmt:
            return super().formatTime(record, datefmt)
        second, text = self._latest
        if second != int(record.created):
            text = super().formatTime(record, self.default_time_format)
            self._latest = int(record.created), text
        return f"{text},{int(record.msecs):03d}"
