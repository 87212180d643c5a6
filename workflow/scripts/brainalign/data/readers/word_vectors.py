"""Static word vectors in the text form of GloVe, word2vec and fastText."""

import gzip
import zlib
from collections.abc import Container, Iterable

import numpy as np

from brainalign.arrays import Array
from brainalign.errors import UserError

_LAYOUT = "Each line must be a word and its numbers, with spaces or tabs between them."


def read_word_vectors(path: str, wanted: Container[str]) -> dict[str, Array]:
    """Read the vectors of the wanted words. Of a word that is listed twice, the first counts."""
    opener = gzip.open if path.lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as lines:
            return _vectors(path, lines, wanted)
    except UnicodeError:
        raise UserError(
            f"{path} is not UTF-8 text. Save word2vec's binary form, or an archive, as plain text."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {error}") from None


def _vectors(path: str, lines: Iterable[str], wanted: Container[str]) -> dict[str, Array]:
    found, width, announced, count = dict[str, Array](), 0, 0, 0
    for number, line in enumerate(lines, 1):
        if not (start := line.split(maxsplit=1)):
            continue
        if not width and len(header := line.split()) == 2 and all(map(str.isdecimal, header)):
            announced, width = map(int, header)
            continue
        count += 1
        if count > 1 and (start[0] not in wanted or start[0] in found):
            continue
        word, *fields = line.split()
        width = width or len(fields)
        if len(fields) > width and not _are_numbers(fields[:1]):
            continue  # A few of GloVe's entries have spaces in them.
        if not fields or len(fields) != width or not _are_numbers(fields):
            expected = f"{width} finite numbers" if count > 1 else "finite numbers"
            raise UserError(f"{path}, line {number}: {word[:40]!r} lacks its {expected}. {_LAYOUT}")
        found[word] = np.array(fields, float)
    if count < max(announced, 1):
        raise UserError(
            f"{path} is cut short: it holds {count:,} words"
            + f" of {announced:,}" * bool(announced)
            + "."
        )
    return found


def _are_numbers(fields: list[str]) -> bool:
    try:
        return bool(np.isfinite(np.array(fields, float)).all())
    except ValueError:
        return False
