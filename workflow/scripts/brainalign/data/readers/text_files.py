"""A user's text file as a string."""

import gzip
import re
import zlib
from pathlib import Path

from brainalign.errors import UserError
from brainalign.limits import LIMITS, check_limit

# Western European text has no such sequences. Other scripts, read as Windows-1252, are full of
# them.
_GARBLED = re.compile(r"[¡-ÿ]{3}|[^\x00-\x7f]{5}|[ÂÃ][^\x00-\x7f]|â€|[a-z][³¹¿À-ÞŽŠ]")


def read_text(path: str, limit: str = "bytes of stimulus text") -> str:
    """Read Unicode or Windows-1252 text, perhaps compressed, if it is within the named limit."""
    from bs4 import UnicodeDammit

    decoded = UnicodeDammit(_content(path, limit), user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup or "", str(decoded.original_encoding)
    if "\0" in text:
        kind = "".join(Path(path).suffixes[-1 - path.endswith(".gz") :]) or "such"
        raise UserError(
            f"{path} is a binary {kind} file, and that format is not supported. docs/data.md lists "
            "those that are."
        )
    if not text.strip():
        raise UserError(f"{path} is empty.")
    if not encoding.startswith(("utf", "ascii")) and (
        encoding != "windows-1252" or _GARBLED.search(text)
    ):
        raise UserError(f"{path} is neither Unicode nor Western European text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _content(path: str, limit: str) -> bytes:
    check_limit(limit, Path(path).stat().st_size, path)
    if not path.lower().endswith(".gz"):
        return Path(path).read_bytes()
    try:
        with gzip.open(path) as file:
            # Seeking unpacks without keeping anything.
            check_limit(limit, file.seek(LIMITS[limit] + 1), f"{path}, once unpacked")
        return gzip.decompress(Path(path).read_bytes())
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file: {error}") from None
