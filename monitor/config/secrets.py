"""Secrets, which never stand in the configuration file."""

import os
from pathlib import Path

from pydantic import SecretStr

from monitor.errors import InputError


def read_secret(name: str) -> SecretStr | None:
    """The environment variable `name`, or the content of the file that `<name>_FILE` names."""
    if value := os.environ.get(name):
        return SecretStr(value)
    if not (path := os.environ.get(f"{name}_FILE")):
        return None
    try:
        value = Path(path).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise InputError(f"{name}_FILE: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{name}_FILE: the file must be UTF-8 text") from None
    if not value:
        raise InputError(f"{name}_FILE: the file is empty")
    return SecretStr(value)
