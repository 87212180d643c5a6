"""Pearson's r and R² between the predicted and the recorded test rows."""

from brainalign.encoding.subject_fold import Batch, Scorer, TargetScores


class Pearson(Scorer):
    """The metric `r`."""

    def measure(self, batch: Batch) -> dict[str, TargetScores]:
        """Return r, which every fit computes anyway."""
        return {"r": batch.pearson}


class ExplainedVariance(Scorer):
    """The metric `r2`."""

    needs_r2 = True

    def measure(self, batch: Batch) -> dict[str, TargetScores]:
        """Return R², which the fit computes beside r."""
        return {"r2": batch.r2}
