"""A methods paragraph, written from the settings that were used."""

from brainalign.aliases import Settings
from brainalign.errors import listing
from brainalign.report.findings import confound_names
from brainalign.results.experiment import Results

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


def methods(results: Results, folds: Settings, statistics: Settings) -> str:
    settings = results.settings
    names = [name for name, model in results.models.items() if model["class"] != "baseline"]
    responses = "Simulated responses" if settings["simulated"] else "Responses"
    parts = [
        f"{responses} of {len(results.subjects)} subject(s) were predicted from the features "
        f"of {listing(names, 50)}."
    ]
    if any(results.models[name]["class"] != "features" for name in names):
        parts.append(_reading(settings))
    if "delays" in settings:
        parts.append(_design(settings, folds))
    if "regions" in settings:
        parts.append(f"Targets were those in {listing(settings['regions'], 50)}.")
    if settings["top_share"] < 1:
        parts.append(
            f"The most reliable {settings['top_share']:.0%} were kept, judged without the "
            "scored rows."
        )
    gap = (
        f", leaving a gap of {settings['gap']:g} s"
        if "gap" in settings and folds["scheme"] == "contiguous"
        else ""
    )
    parts += [
        f"Ridge regression was cross-validated over {folds['folds']} folds "
        f"{_FOLDS[folds['scheme']]}{gap}, with features and responses z-scored on the training "
        f"rows and {_penalty(settings)}.",
        "Pearson's r was averaged over targets, then folds, then subjects.",
    ]
    if results.has("r_partial"):
        parts.append(
            "For r_partial, these were first regressed out of features and responses: "
            f"{confound_names(settings)}."
        )
    parts += _further_metrics(results)
    parts.append(
        "Best layers and contexts were chosen per fold on its training rows. Intervals "
        f"({1 - statistics['level']:.0%}) and p-values take a t distribution, with the variance "
        f"over subjects, seeds and blocks of stimuli ({statistics['resamples']:,} paired bootstrap "
        "resamples), and Benjamini-Hochberg correction within each family."
    )
    return " ".join(parts)


def _reading(settings: Settings) -> str:
    encoder, decoder = (_POOLING[settings["pooling"][kind]] for kind in ("encoder", "decoder"))
    pooling = (
        encoder if encoder == decoder else f"{encoder} for encoders and {decoder} for decoders"
    )
    unmasked = "" if settings["mask_pad"] else ", with PAD not masked"
    if "context" in settings:
        unit = f"Each word was read as the last of a window of {listing(settings['context'])} words"
    else:
        unit = "Each sentence was read " + (
            "after the earlier ones of its group" if settings["passage_context"] else "alone"
        )
    return (
        f"{unit}, in {settings['precision']}, and represented by {pooling}. Position: "
        f"{listing(settings['position'])}. Punctuation: "
        f"{listing(settings['punctuation'])}{unmasked}. "
        f"Random conditions had {settings['seeds']} seed(s)."
    )


def _design(settings: Settings, folds: Settings) -> str:
    reduced = (
        ""
        if settings["components"] == "none"
        else (
            f"reduced to {settings['components']} principal components of each fold's training "
            "words, "
        )
    )
    resampled = (
        "averaged per volume"
        if settings["resampling"] == "mean"
        else "resampled to volumes with a Lanczos filter"
    )
    dropped = "Volumes up to 20 s after each run's first word"
    if settings["trim"] != "auto":
        dropped = "The first {} and last {} volumes of each run".format(*settings["trim"])
    return (
        f"Word features were {reduced}{resampled} and delayed by {listing(folds['delays'], 101)} "
        f"volumes of {folds['tr']:g} s. {dropped} were dropped, and design and responses were "
        "detrended and z-scored per run or block."
    )


def _penalty(settings: Settings) -> str:
    alphas = settings["alphas"]
    if len(alphas) == 1:
        return f"a fixed penalty of {alphas[0]:g}"
    inner = f"up to {settings['inner_folds']} inner folds"
    if settings["inner_folds"] == "auto":
        inner = "at least 10 inner folds of at most about 100 volumes"
    return (
        f"one penalty per {settings['penalty_per']}, chosen among {len(alphas)} from "
        f"{alphas[0]:g} to {alphas[-1]:g} by {inner}, which refitted any trends and confounds"
    )


def _further_metrics(results: Results) -> list[str]:
    settings, parts = results.settings, []
    if results.has("r_pca"):
        parts.append(
            "For r_pca, {voxels} voxels were reduced to at most {components} components in each "
            "fold, and predictions were projected back.".format(**settings["response_pca"])
        )
    if results.has("accuracy"):
        parts.append(
            "Accuracy took {draws} draws per fold of two chunks of {chunk} {sampling} rows.".format(
                **settings["searchlight"]
            )
        )
    if results.has("cka") or results.has("gw"):
        parts.append(
            "Geometry was tested against up to {permutations} reorderings of the rows.".format(
                **settings["geometry"]
            )
        )
    if results.ceilings and "ceiling" in results.ceilings[0]:
        method = results.ceilings[0]["method"]
        parts.append(f"The ceiling was {'' if method == 'given' else 'estimated '}{method}.")
    return parts
