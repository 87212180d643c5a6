"""Pearson's r between the predicted and the recorded test rows."""

from brainalign.encoding.subject_fold import Batch, Scorer, TargetScores


class Pearson(Scorer):
    """The metric `r`."""

    def measure(self, batch: Batch) -> dict[str, TargetScores]:
        """Return r, which every fit computes anyway."""
        return {"r": batch.pearson}
