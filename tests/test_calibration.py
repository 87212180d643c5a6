"""A short run of each simulated study in benchmarks/calibration.py.

`make calibration` holds each rate to 2-8% over 500 runs or more. These few runs pool a study's
checks, and catch a test that is far off.
"""

import numpy as np
import pytest

from calibration import SCENARIOS, simulate
from calibration_checks import rates

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", [name for name in SCENARIOS if "controls" not in name])
def test_errors_are_rare_and_intervals_are_not_too_wide(name):
    outcomes = simulate(name, range(100 if "pairing" in name else 30))
    found = rates(outcomes)
    p = [value for outcome in outcomes for value in outcome.null_p.values()]
    assert p or found["covered"]
    if p:
        # Under a calibrated test, p is uniform. Intervals 1.5 times too wide put 31% below a half.
        assert np.mean(np.array(p) < 0.05) <= 0.12 and 0.35 <= np.mean(np.array(p) < 0.5) <= 0.65
    assert np.mean(list(found["covered"].values()) or [1]) >= 0.85
    assert np.mean(list(found["wrong verdicts"].values()) or [0]) <= 0.04
    assert np.mean(list(found["power"].values()) or [1]) > 0.25


def test_a_model_that_knows_no_more_than_the_controls_is_rarely_said_to_add():
    outcomes = simulate("one story, controls, 6 targets", range(12))
    assert np.mean(list(rates(outcomes)["wrong verdicts"].values())) <= 0.04
    assert (
        np.mean([low > 0 for outcome in outcomes for _, low, _ in outcome.intervals.values()]) > 0.4
    )
