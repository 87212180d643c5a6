"""The format `simulated`: a user's stimuli, with responses that the workflow simulates."""

from pydantic import model_validator

from brainalign.data.readers.files import WithStimulusFiles
from brainalign.study.datasets import Planted


class Simulated(WithStimulusFiles):
    """A dataset whose responses carry a signal planted from one layer of a model."""

    planted: Planted

    def simulation(self) -> Planted:
        """Return the signal to simulate."""
        return self.planted

    @model_validator(mode="before")
    @classmethod
    def _always_labelled(cls, raw: object) -> object:
        if isinstance(raw, dict) and "space" in raw:
            raise ValueError("`space` does not apply to responses that the workflow simulates.")
        return raw | {"simulated": True} if isinstance(raw, dict) else raw
