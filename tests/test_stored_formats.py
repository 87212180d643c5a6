"""Scores in every released format still open, whole. The files in stored/ never change."""

from pathlib import Path

import numpy as np
import pytest

from brainalign.results.scores import Cell, ScoreFile
from brainalign.store import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_scores_open(version):
    with ScoreFile(Path(__file__).parent / f"stored/simulated-scores-format-{version}.h5") as file:
        (scores,) = file.subjects(maps=True)
    layers = scores.units["layer"]
    assert layers.cells == [Cell("m", 0, 0, 0), Cell("m", 1, 0, 0)]
    assert list(scores.regions) == ["x", "y"] and set(layers.metrics) == {"r", "r_partial"}
    for found in layers.metrics.values():
        np.testing.assert_allclose(found.map, found.regions[:, 1:], atol=1e-6)
        overall = found.blocks @ found.weights
        np.testing.assert_allclose(overall, found.regions[:, 0], atol=1e-6)
        assert overall[1] > overall[0] + 0.2
