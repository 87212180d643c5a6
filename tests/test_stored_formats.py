"""Scores in every released format still open, whole. The files in stored/ never change."""

from pathlib import Path

import numpy as np
import pytest

from brainalign.results.scores import Cell, read_scores
from brainalign.store import FORMAT_VERSION, Stored


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_scores_open(version):
    with Stored(
        str(Path(__file__).parent / f"stored/simulated-scores-format-{version}.h5")
    ) as file:
        (scores,) = read_scores(file, maps=True)
    assert scores.cells["layer"] == [Cell("m", 0, 0, 0), Cell("m", 1, 0, 0)]
    assert list(scores.regions) == ["x", "y"] and set(scores.units["layer"]) == {"r", "r_partial"}
    for arrays in scores.units["layer"].values():
        np.testing.assert_allclose(arrays["map"], arrays["regions"][:, 1:], atol=1e-6)
        overall = arrays["blocks"] @ arrays["weights"]
        np.testing.assert_allclose(overall, arrays["regions"][:, 0], atol=1e-6)
        assert overall[1] > overall[0] + 0.2
