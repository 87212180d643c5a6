"""CKA and Gromov-Wasserstein between each layer and each subject, beside their nulls."""

from collections.abc import Iterable, Iterator

import numpy as np

from brainalign.aliases import Settings
from brainalign.analysis.assignment import place_of
from brainalign.analysis.designing import unreduced_series
from brainalign.analysis.reordering import null_for
from brainalign.analysis.rows import Rows, VolumeRows, rows_of
from brainalign.analysis.selecting import select
from brainalign.arrays import Array
from brainalign.data.dataset import Recording, Stimuli
from brainalign.features.feature_file import feature_key, stored_arrays
from brainalign.geometry.alignment import Alignment, align
from brainalign.geometry.cka import gram, length_influence, unit_kernel
from brainalign.geometry.gromov import gromov_wasserstein, pairing_cost
from brainalign.geometry.rdm import mean_influence, rdm, rdm_points, same_spectrum
from brainalign.limits import check_limit
from brainalign.progress import progress
from brainalign.results.scores import Cell, SubjectScores
from brainalign.store import Stored

_KERNEL_VALUES = 20_000_000

# metric → name → an array with one entry per layer
_Measures = dict[str, dict[str, Array]]


def compare_subjects(
    features: Stored, stimuli: Stimuli, recordings: Iterable[Recording], settings: Settings
) -> Iterator[SubjectScores]:
    """Each measure over all rows, and on each fold's training rows for the trends."""
    model, metrics = settings["condition"]["model"], settings["metrics"]
    arrays = [
        a
        for a in stored_arrays(features.meta, settings["layers"], model, settings.get("depth"))
        if a[0] == "layer"
    ]
    for recording in recordings:
        rows = rows_of(stimuli, recording, settings)
        check_limit(
            "rows for Gromov-Wasserstein" if "gw" in metrics else "rows for CKA",
            len(rows.time),
            place_of(settings),
        )
        brain, found = Brain(recording, rows, settings), list[_Measures]()
        step = max(1, _KERNEL_VALUES // len(rows.time) ** 2)
        with progress(len(arrays), "layers") as bar:
            for start in range(0, len(arrays), step):
                keys = [feature_key(*array) for array in arrays[start : start + step]]
                found.append({})
                for metric in metrics:
                    layers = (_representation(features, key, rows) for key in keys)
                    found[-1] |= brain.cka(layers) if metric == "cka" else brain.gw(layers)
                bar.update(len(keys))
        scores = SubjectScores(recording.subject, brain.selection.targets, {}, [])
        scores.cells["layer"] = [Cell(model, layer, 0, context) for _, context, layer in arrays]
        scores.units["layer"] = {
            metric: {name: np.concatenate([part[metric][name] for part in found]) for name in own}
            | (brain.block_arrays() if "blocks" in own else {})
            for metric, own in found[0].items()
        }
        if "gw" in metrics:
            scores.units["layer"]["gw"]["brain_rdm"] = brain.rdm().astype(np.float32)
        yield scores


def _representation(features: Stored, key: str, rows: Rows) -> Array:
    """One stored array on the rows: a narrative's is resampled and delayed, without PCA."""
    values = features[key][:, 0]
    if isinstance(rows, VolumeRows):
        return rows.design(unreduced_series(values, features["present"], rows.folds))
    return values


class Brain:
    """One subject's side of the comparison."""

    def __init__(self, recording: Recording, rows: Rows, settings: Settings) -> None:
        self.rows, self.settings, self.selection = rows, settings, select(recording, rows, settings)
        self.null = null_for(rows, recording.responses[:, self.selection.targets], settings)
        self.block_ids, self.block = np.unique(rows.block, return_inverse=True)

    def block_arrays(self) -> dict[str, Array]:
        """What the statistics need to know about the blocks, as `Tally` gives it."""
        folds = np.zeros(len(self.block_ids), int)
        folds[self.block] = self.rows.fold
        weights = np.bincount(self.block) / len(self.block)
        return {"block_ids": self.block_ids, "block_folds": folds, "weights": weights}

    def _responses(self, rows: Array | slice = slice(None)) -> Array:
        return self.selection.responses[rows][:, self.selection.reliable(rows)]

    def rdm(self) -> Array:
        """Over all rows."""
        return rdm(self._points(self._responses()))

    def _points(self, values: Array) -> Array:
        order, components = self.settings["rdm"], self.settings["rdm_components"]
        if order == "pca_then_zscore" and len(values) < len(self.block):
            components = min(components, len(values) // 2)
        return rdm_points(values, order, components)

    def cka(self, layers: Iterable[Array]) -> _Measures:
        """Each layer is rows × dimensions."""
        grams = [gram(layer) for layer in layers]
        own, kernels = unit_kernel(gram(self._responses())), np.stack([*map(unit_kernel, grams)])
        found, training = align(own, kernels, self.null, self.block, length_influence), []
        for train in (split.train for split in self.rows.splits):
            own = unit_kernel(gram(self._responses(train)))
            training.append([np.vdot(own, unit_kernel(g[train][:, train])) for g in grams])
        return {
            "cka": _overall(found.product) | {"training": np.array(training).T},
            "cka_null": _overall(found.null.mean(axis=1)),
            "cka_null_95": _overall(np.quantile(found.null, 0.95, axis=1)),
            "cka_p": _overall(found.p),
            "cka_excess": _excess(found, 1),
        }

    def gw(self, layers: Iterable[Array]) -> _Measures:
        """Each layer is rows × dimensions."""
        own, trains = self.rdm(), [split.train for split in self.rows.splits]
        targets = [own, own, *(rdm(self._points(self._responses(train))) for train in trains)]
        rdms, distances = [], []
        for layer in layers:
            # Seeded alike for every cell, so that no number depends on which cells share a job.
            rng, points = np.random.default_rng(self.settings["seed"]), self._points(layer)
            rdms.append(rdm(points))
            sources = [rdms[-1], rdm(same_spectrum(points, rng))]
            sources += [rdm(self._points(layer[train])) for train in trains]
            distances.append(
                [
                    gromov_wasserstein(source, target, self.settings["gw_starts"], rng)
                    for source, target in zip(sources, targets, strict=True)
                ]
            )
        whole, random, *training = np.array(distances).T
        more = {"training": np.array(training).T, "model_rdms": np.stack(rdms).astype(np.float32)}
        found = {"gw": _overall(whole) | more, "gw_random": _overall(random)}
        return found | self.pairing(own, np.stack(rdms))

    def pairing(self, own: Array, rdms: Array) -> _Measures:
        """The Gromov-Wasserstein cost of matching each row with itself."""
        found = align(own, rdms, self.null, self.block, mean_influence)
        products = np.column_stack([found.product, found.null.mean(axis=1)])
        costs = np.stack(
            [pairing_cost(layer, own, pair) for layer, pair in zip(rdms, products, strict=True)]
        )
        return {
            "gw_pairing": _overall(costs[:, 0]),
            "gw_pairing_null": _overall(costs[:, 1]),
            "gw_pairing_p": _overall(found.p),
            "gw_pairing_excess": _excess(found, 2 / own.size),
        }


def _overall(values: Array) -> dict[str, Array]:
    return {"regions": values[:, None]}


def _excess(found: Alignment, unit: float) -> dict[str, Array]:
    resampled = {"blocks": unit * found.blocks, "variance_factor": found.variance_factor[:, None]}
    return _overall(unit * found.excess) | resampled
