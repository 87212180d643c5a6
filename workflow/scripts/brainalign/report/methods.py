"""A methods paragraph, written from the settings that were used."""

from brainalign.contexts import MAX_CONTEXT
from brainalign.encoding.fold_rows import (
    NARRATIVE_INNER_FOLDS,
    SENTENCE_INNER_FOLDS,
)
from brainalign.encoding.folds import ONSET_SECONDS
from brainalign.encoding.grouping import INNER_FOLD_ROWS
from brainalign.errors import listing
from brainalign.report.findings import R_PARTIAL, confound_names, control_names
from brainalign.results.experiment import ExperimentScores, FoldSummary
from brainalign.study.claims import Statistics
from brainalign.study.experiments import Experiment, NarrativeExperiment

_POOLING = {
    "mean": "the mean of the text's tokens",
    "cls": "the CLS token",
    "last_token": "the last token",
    "last_word": "the mean of the last word's tokens",
}
_FOLDS = {
    "given": "as given in the stimulus table",
    "group": "of whole groups",
    "run": "of whole runs",
    "contiguous": "of consecutive rows",
    "shuffled": "of shuffled rows",
}


def methods(results: ExperimentScores, folds: FoldSummary, statistics: Statistics) -> str:
    """Write the paragraph for one experiment."""
    settings = results.settings
    names = [name for name, model in results.models.items() if model.model_class != "baseline"]
    responses = "Simulated responses" if results.simulated else "Responses"
    parts = [
        f"{responses} of {len(results.subjects)} subject(s) were predicted from the features "
        f"of {listing(names, 50)}."
    ]
    if any(results.models[name].model_class != "features" for name in names):
        parts.append(_model_input(settings))
    for name in (name for name in names if results.models[name].part):
        parts.append(f"Of {name}, only the {results.models[name].part} was run.")
    if isinstance(settings, NarrativeExperiment):
        parts.append(_design(settings, folds))
    if settings.regions:
        parts.append(f"Targets were those in {listing(settings.regions, 50)}.")
    if settings.top_share < 1:
        parts.append(
            f"The most reliable {settings.top_share:.0%} were kept, judged without the scored rows."
        )
    parts += [
        f"Ridge regression was {_validation(results, folds)}, with features and responses "
        f"z-scored on the training rows and {_penalty(settings)}.",
        "Pearson's r was averaged over targets, then folds, then subjects.",
    ]
    if results.has(R_PARTIAL):
        parts.append(
            f"For {R_PARTIAL}, these were first regressed out of features and responses: "
            f"{confound_names(settings)}."
        )
    parts += _further_metrics(results)
    parts.append(
        "Best layers and contexts were chosen per fold on its training rows. Intervals "
        f"({1 - statistics.level:.0%}) and p-values take a t distribution, with the variance "
        f"over subjects, seeds and blocks of stimuli ({statistics.resamples:,} paired bootstrap "
        "resamples), and Benjamini-Hochberg correction within each family."
    )
    if results.significant:
        parts.append(
            "Single targets were tested one-sidedly at each fold's chosen layer. Each target's "
            "score over all folds was divided by its standard deviation over circular shifts or "
            "reorderings of passages, and compared with those of 1,000 null targets. These were "
            "recorded responses whose passages or runs had been shifted against the stimuli, "
            "and they went through the same fit. Below p = .05 a normal tail was used. P-values "
            "were corrected over each subject's targets by the Benjamini-Hochberg method."
        )
    return " ".join(parts)


def _validation(results: ExperimentScores, folds: FoldSummary) -> str:
    settings = results.settings
    if isinstance(settings, NarrativeExperiment) and settings.test_runs:
        return f"tested on {listing(settings.test_runs, 50)} after training on the other stories"
    text = f"cross-validated over {folds.folds} folds {_FOLDS[folds.scheme]}"
    if not isinstance(settings, NarrativeExperiment):
        return text
    if results.metrics["r"]["block_fold"].max() >= folds.folds:
        text += ", or over the quarters of each story for subjects with too few stories"
    elif folds.scheme != "contiguous":
        return text
    return f"{text}, leaving a gap of {settings.gap:g} s"


def _model_input(settings: Experiment) -> str:
    encoder, decoder = _POOLING[settings.pooling.encoder], _POOLING[settings.pooling.decoder]
    pooling = (
        encoder if encoder == decoder else f"{encoder} for encoders and {decoder} for decoders"
    )
    unmasked = "" if settings.mask_pad else ", with PAD not masked"
    if isinstance(settings, NarrativeExperiment):
        counted = [length for length in settings.context if length != MAX_CONTEXT]
        lengths = " or ".join(
            [f"{listing(counted)} words"] * bool(counted)
            + ["as many words as each model could hold"] * (MAX_CONTEXT in settings.context)
        )
        unit = f"Each word was read as the last of a window of {lengths}"
        if settings.stride > 1:
            unit = (
                f"Words were read in windows of {lengths} that moved "
                f"{settings.stride} words at a time, without seeing later words"
            )
    else:
        unit = "Each sentence was read " + (
            "after the earlier ones of its group" if settings.passage_context else "alone"
        )
    return (
        f"{unit}, in {settings.precision}, and represented by {pooling}. Position: "
        f"{listing(settings.position)}. Punctuation: "
        f"{listing(settings.punctuation)}{unmasked}. "
        f"Random conditions had {settings.seeds} seed(s)."
    )


def _design(settings: NarrativeExperiment, folds: FoldSummary) -> str:
    reduced = (
        ""
        if settings.components == "none"
        else (
            f"reduced to {settings.components} principal components of each fold's training words, "
        )
    )
    resampled = (
        "averaged per volume"
        if settings.resampling == "mean"
        else "resampled to volumes with a Lanczos filter"
    )
    dropped = f"Volumes up to {ONSET_SECONDS} s after each run's first word"
    if settings.trim != "auto":
        dropped = "The first {} and last {} volumes of each run".format(*settings.trim)
    return (
        f"Features were {reduced}{resampled} and delayed by {listing(folds.delays, 101)} "
        f"volumes of {folds.tr:g} s. {dropped} were dropped, and design and responses were "
        "detrended and z-scored per run or block."
    )


def _penalty(settings: Experiment) -> str:
    alphas = settings.alphas
    if len(alphas) == 1:
        return f"a fixed penalty of {alphas[0]:g}"
    inner = f"up to {settings.inner_folds} inner folds"
    if settings.inner_folds == "auto":
        is_narrative = isinstance(settings, NarrativeExperiment)
        inner = (
            f"{NARRATIVE_INNER_FOLDS if is_narrative else SENTENCE_INNER_FOLDS} inner folds, or "
            f"more where they would have exceeded about {INNER_FOLD_ROWS} rows"
        )
    return (
        f"one penalty per {settings.penalty_per}, chosen among {len(alphas)} from "
        f"{alphas[0]:g} to {alphas[-1]:g} by {inner}, which refitted any trends and confounds"
    )


def _further_metrics(results: ExperimentScores) -> list[str]:
    settings, parts = results.settings, []
    pca, searchlight = settings.response_pca, settings.searchlight
    if results.has("r2"):
        parts.append("R² was taken with predictions and responses centred on the test rows.")
    if settings.fits_controls():
        parts.append(
            f"The controls were {control_names(settings)}. The confounds were "
            f"{confound_names(settings)}. The controls were fitted alone, and together with each "
            "model, by banded ridge regression with a penalty for each of them. r_joint is the r "
            "of that joint fit, r_gain and r2_unique are its r and R² less those of the controls, "
            "and r2_shared is the model's own R² less r2_unique."
        )
    if results.has("r_pca"):
        parts.append(
            f"For r_pca, {pca.voxels} voxels were reduced to at most {pca.components} components "
            "in each fold, and predictions were projected back."
        )
    if results.has("accuracy"):
        parts.append(
            f"Accuracy took {searchlight.draws} draws per fold of two chunks of "
            f"{searchlight.chunk} {searchlight.sampling} rows."
        )
    if results.has("cka") or results.has("gw"):
        parts.append(
            f"Geometry was tested against up to {settings.geometry.permutations} reorderings of "
            "the rows."
        )
    if results.ceilings and "ceiling" in results.ceilings[0]:
        method = results.ceilings[0]["method"]
        parts.append(f"The ceiling was {'' if method == 'given' else 'estimated '}{method}.")
    return parts
