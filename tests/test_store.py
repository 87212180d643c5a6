"""Stored files appear whole, and in a format that this release knows."""

from pathlib import Path

import numpy as np
import pytest

from brainalign import store
from brainalign.errors import UserError


def test_a_file_appears_whole_or_not_at_all(here):
    path = Path("a.h5")
    store.write(store.Output(path, store.Provenance("old")), {}, {"x": np.arange(3)})
    with pytest.raises(RuntimeError), store.creating(store.Output(path)) as file:
        file["x"] = np.arange(5)
        raise RuntimeError
    assert list(here.iterdir()) == [here / path] and store.read_provenance(path).key == "old"


def test_a_newer_format_is_refused(here, monkeypatch):
    newer = store.FORMAT_VERSION + 1
    with monkeypatch.context() as patch:
        patch.setattr(store, "FORMAT_VERSION", newer)
        store.write(store.Output(Path("a.h5")), {}, {})
    with pytest.raises(UserError, match=f"format version {newer}"):
        store.Stored(Path("a.h5"))
