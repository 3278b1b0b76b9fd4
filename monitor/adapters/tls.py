"""TLS for clients. The server's certificate and name are always verified."""

import ssl
from pathlib import Path

from monitor.errors import InputError


def verifying_context(table: str, ca_file: Path | None) -> ssl.SSLContext:
    """Without `ca_file`, the system's authorities are trusted."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"{table}.ca_file: {ca_file}: {error.strerror}") from None
