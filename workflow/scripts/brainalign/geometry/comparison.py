"""CKA and Gromov-Wasserstein between each layer and each subject, beside their nulls."""

from collections.abc import Iterable, Iterator

import numpy as np

from brainalign.arrays import Array
from brainalign.data.columns import taken
from brainalign.data.recording import Recording
from brainalign.encoding.splits import Splits, VolumeSplits
from brainalign.encoding.target_selection import select_targets
from brainalign.features.feature_file import ArrayName, FeatureFile
from brainalign.geometry.alignment import Alignment, align
from brainalign.geometry.cka import gram, length_influence, unit_kernel
from brainalign.geometry.gromov import gromov_wasserstein, pairing_cost
from brainalign.geometry.nulls import null_for
from brainalign.geometry.rdm import mean_influence, rdm, rdm_points, same_spectrum
from brainalign.limits import check_limit
from brainalign.progress import progress
from brainalign.results.scores import Cell, MetricScores, SubjectScores, UnitScores
from brainalign.study.step_settings import GeometrySettings

_KERNEL_VALUES = 20_000_000

# Each measure by its name. Its cells are the layers.
_Measures = dict[str, MetricScores]


def check_size(splits: Splits, metrics: list[str]) -> None:
    """Refuse more rows than the measures can take."""
    limit = "rows for Gromov-Wasserstein" if "gw" in metrics else "rows for CKA"
    check_limit(limit, len(splits.time), "`metrics`")


def compare_subjects(
    features: FeatureFile, subjects: Iterable[tuple[Recording, Splits]], settings: GeometrySettings
) -> Iterator[SubjectScores]:
    """Yield each subject's measures over all rows, and on each fold's training rows."""
    names = [name for name in features.array_names(settings.layers) if name.unit == "layer"]
    cells = [Cell(settings.condition.model, name.layer, 0, name.context) for name in names]
    for recording, splits in subjects:
        check_size(splits, settings.metrics)
        brain, batches = Brain(recording, splits, settings), list[_Measures]()
        step = max(1, _KERNEL_VALUES // len(splits.time) ** 2)
        with progress(len(names), "layers") as bar:
            for batch in (names[start : start + step] for start in range(0, len(names), step)):
                batches.append({})
                for metric in settings.metrics:
                    layers = _on_rows(features, batch, splits)
                    batches[-1] |= brain.cka(layers) if metric == "cka" else brain.gw(layers)
                bar.update(len(batch))
        measures = {name: brain.joined([batch[name] for batch in batches]) for name in batches[0]}
        if "gw" in measures:
            measures["gw"].brain_rdm = brain.rdm().astype(np.float32)
        yield SubjectScores(
            recording.subject,
            brain.selected.targets,
            {},
            [],
            {"layer": UnitScores(cells, measures)},
        )


def _on_rows(features: FeatureFile, names: list[ArrayName], splits: Splits) -> Iterator[Array]:
    """A narrative's features are resampled and delayed, without PCA."""
    layers = (features[str(name)][:, 0] for name in names)
    if not isinstance(splits, VolumeSplits):
        return map(splits.design, layers)
    places, present = splits.folds.item_places(features.volumes), features["present"]
    design = splits.for_features(features.volumes).design
    return (design(places.at_full_width(layer, present)) for layer in layers)


class Brain:
    """One subject's side of the comparison."""

    def __init__(self, recording: Recording, splits: Splits, settings: GeometrySettings) -> None:
        self.splits, self.options, self.seed = splits, settings.geometry, settings.seed
        self.selected = select_targets(recording, splits, settings.targets)
        as_recorded = taken(recording.stored_responses, self.selected.targets)
        self.responses = taken(self.selected.responses)
        self.null = null_for(splits, as_recorded, self.options.permutations, self.seed)
        self.block_ids, self.block = np.unique(splits.block, return_inverse=True)

    def joined(self, batches: list[MetricScores]) -> MetricScores:
        """Join one measure's batches of layers, and describe its blocks if it has any."""
        parts = [batch.arrays() for batch in batches]
        scores = MetricScores(
            **{name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        )
        if scores.blocks.size:
            scores.block_ids, scores.block_folds = (
                self.block_ids,
                np.zeros(len(self.block_ids), int),
            )
            scores.block_folds[self.block] = self.splits.fold.clip(0)
            scores.weights = np.bincount(self.block) / len(self.block)
        return scores

    def _responses(self, rows: Array | slice = slice(None)) -> Array:
        return self.responses[rows][:, self.selected.reliable(rows)]

    def rdm(self) -> Array:
        """Return the RDM of the responses over all rows."""
        return rdm(self._points(self._responses()))

    def _points(self, values: Array) -> Array:
        order, components = self.options.rdm, self.options.rdm_components
        if order == "pca_then_zscore" and len(values) < len(self.block):
            components = min(components, len(values) // 2)
        return rdm_points(values, order, components)

    def cka(self, layers: Iterable[Array]) -> _Measures:
        """Measure the CKA of each layer, given as rows × dimensions."""
        grams = [gram(layer) for layer in layers]
        kernel, kernels = unit_kernel(gram(self._responses())), np.stack([*map(unit_kernel, grams)])
        found, training = align(kernel, kernels, self.null, self.block, length_influence), []
        for train in (split.train for split in self.splits.by_fold):
            kernel = unit_kernel(gram(self._responses(train)))
            training.append([np.vdot(kernel, unit_kernel(g[train][:, train])) for g in grams])
        return {
            "cka": MetricScores(found.product[:, None], training=np.array(training).T),
            "cka_null": _overall(found.null.mean(axis=1)),
            "cka_null_95": _overall(np.quantile(found.null, 0.95, axis=1)),
            "cka_p": _overall(found.p),
            "cka_excess": _excess(found, 1),
        }

    def gw(self, layers: Iterable[Array]) -> _Measures:
        """Measure the Gromov-Wasserstein distance of each layer, given as rows × dimensions."""
        brain, trains = self.rdm(), [split.train for split in self.splits.by_fold]
        targets = [brain, brain, *(rdm(self._points(self._responses(train))) for train in trains)]
        rdms, distances = [], []
        for layer in layers:
            # Seeded alike for every cell, so that no number depends on which cells share a job.
            rng, points = np.random.default_rng(self.seed), self._points(layer)
            rdms.append(rdm(points))
            sources = [rdms[-1], rdm(same_spectrum(points, rng))]
            sources += [rdm(self._points(layer[train])) for train in trains]
            distances.append(
                [
                    gromov_wasserstein(source, target, self.options.gw_starts, rng)
                    for source, target in zip(sources, targets, strict=True)
                ]
            )
        whole, random, *training = np.array(distances).T
        distance = MetricScores(
            whole[:, None],
            training=np.array(training).T,
            model_rdms=np.stack(rdms).astype(np.float32),
        )
        return {"gw": distance, "gw_random": _overall(random)} | self.pairing(brain, np.stack(rdms))

    def pairing(self, brain: Array, rdms: Array) -> _Measures:
        """Measure the Gromov-Wasserstein cost of matching each row with itself."""
        found = align(brain, rdms, self.null, self.block, mean_influence)
        products = np.column_stack([found.product, found.null.mean(axis=1)])
        costs = np.stack(
            [pairing_cost(layer, brain, pair) for layer, pair in zip(rdms, products, strict=True)]
        )
        return {
            "gw_pairing": _overall(costs[:, 0]),
            "gw_pairing_null": _overall(costs[:, 1]),
            "gw_pairing_p": _overall(found.p),
            "gw_pairing_excess": _excess(found, 2 / brain.size),
        }


def _overall(values: Array) -> MetricScores:
    return MetricScores(values[:, None])


def _excess(found: Alignment, unit: float) -> MetricScores:
    return MetricScores(
        unit * found.excess[:, None],
        unit * found.blocks,
        variance_factor=found.variance_factor[:, None],
    )
