"""Moments as a person reads them."""

from datetime import datetime

from tzlocal import get_localzone

try:  # now: later an event loop is running, and must not wait for the disk
    ZONE = get_localzone()
except (LookupError, ValueError):  # a TZ that names no known zone
    ZONE = None  # type: ignore[assignment]


def local_time(stored: str) -> str:
    moment = datetime.fromisoformat(stored).astimezone(ZONE)
    return f"{moment:%A} {moment.isoformat(' ', 'minutes')} ({ZONE or moment.tzname()})"
