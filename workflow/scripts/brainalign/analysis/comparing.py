"""CKA and Gromov-Wasserstein between each layer and each subject, beside their nulls."""

from collections.abc import Iterator

import numpy as np

from brainalign.aliases import Array, Settings
from brainalign.analysis.assignment import place_of
from brainalign.analysis.designing import unreduced_series
from brainalign.analysis.rows import Rows, SentenceRows, VolumeRows, rows_of
from brainalign.analysis.selecting import select
from brainalign.data.dataset import Recording, Stimuli
from brainalign.geometry.cka import gram, unit_kernel
from brainalign.geometry.gromov import gromov_wasserstein, pairing_cost
from brainalign.geometry.nulls import circular_shifts, p_value, passage_permutations, products_under
from brainalign.geometry.rdm import rdm, rdm_points, same_spectrum
from brainalign.limits import check_limit
from brainalign.models.features import feature_key, stored_arrays
from brainalign.progress import progress
from brainalign.results.scores import Cell, SubjectScores
from brainalign.store import Stored

_KERNEL_VALUES = 40_000_000


def compare_subjects(
    features: Stored, stimuli: Stimuli, paths: list[str], settings: Settings
) -> Iterator[SubjectScores]:
    model, metrics = settings["condition"]["model"], settings["metrics"]
    arrays = [
        a
        for a in stored_arrays(features.meta, settings["layers"], model, settings.get("depth"))
        if a[0] == "layer"
    ]
    for path in paths:
        recording = Recording.load(path)
        rows = rows_of(stimuli, recording, settings)
        check_limit(
            "rows for Gromov-Wasserstein" if "gw" in metrics else "rows for CKA",
            len(rows.time),
            place_of(settings),
        )
        selection = select(recording, rows, settings)
        brain, orders = (
            selection.responses[:, selection.reliable(slice(None))],
            _orders(rows, settings),
        )
        found: list[dict[str, Array]] = []
        step = max(1, _KERNEL_VALUES // len(brain) ** 2)
        with progress(len(arrays), "layers") as bar:
            for start in range(0, len(arrays), step):
                keys = [feature_key(*array) for array in arrays[start : start + step]]
                found.append({})
                if "cka" in metrics:
                    found[-1] |= _cka(
                        brain, (_representation(features, key, rows) for key in keys), orders
                    )
                if "gw" in metrics:
                    found[-1] |= _gw(
                        brain,
                        (_representation(features, key, rows) for key in keys),
                        orders,
                        settings,
                    )
                bar.update(len(keys))
        values = {name: np.concatenate([part[name] for part in found]) for name in found[0]}
        rdms = {name: values.pop(name) for name in ("model_rdms", "brain_rdm") if name in values}
        scores = SubjectScores(recording.subject, selection.targets, {}, [])
        scores.cells["layer"] = [Cell(model, layer, 0, context) for _, context, layer in arrays]
        scores.units["layer"] = {
            name: {"regions": column[:, None]} for name, column in values.items()
        }
        if rdms:
            scores.units["layer"]["gw"] |= rdms | {"brain_rdm": rdms["brain_rdm"][0]}
        yield scores


def _orders(rows: Rows, settings: Settings) -> Array:
    """The true order first, then the null's."""
    rng, count = np.random.default_rng(settings["seed"]), settings["permutations"]
    if isinstance(rows, SentenceRows) and rows.passage is not None:
        null = passage_permutations(rows.passage, count, rng)
    else:
        null = circular_shifts(len(rows.time), count, rng)
    return np.vstack([np.arange(len(rows.time)), null])


def _representation(features: Stored, key: str, rows: Rows) -> Array:
    values = features[key][:, 0]
    if isinstance(rows, VolumeRows):
        return rows.design(unreduced_series(values, features["present"], rows.folds))
    return values


def _cka(brain: Array, layers: Iterator[Array], orders: Array) -> dict[str, Array]:
    kernels = np.stack([unit_kernel(gram(layer)) for layer in layers])
    values = products_under(orders, unit_kernel(gram(brain)), kernels)
    observed, null = values[:, 0], values[:, 1:]
    return {
        "cka": observed,
        "cka_null": null.mean(axis=1),
        "cka_null_95": np.quantile(null, 0.95, axis=1),
        "cka_p": p_value(observed, null),
    }


def _gw(
    brain: Array, layers: Iterator[Array], orders: Array, settings: Settings
) -> dict[str, Array]:
    options = settings["rdm"], settings["rdm_components"]
    target, rdms, distances = rdm(rdm_points(brain, *options)), [], []
    for layer in layers:
        # Seeded alike for every cell, so that no number depends on which cells share a job.
        rng, points = np.random.default_rng(settings["seed"]), rdm_points(layer, *options)
        rdms.append(rdm(points))
        candidates = rdms[-1], rdm(same_spectrum(points, rng))
        distances.append(
            [gromov_wasserstein(own, target, settings["gw_starts"], rng) for own in candidates]
        )
    products = products_under(orders, target, np.stack(rdms))
    costs = np.stack(
        [pairing_cost(own, target, row) for own, row in zip(rdms, products, strict=True)]
    )
    return {
        "gw": np.array(distances)[:, 0],
        "gw_random": np.array(distances)[:, 1],
        "gw_pairing": costs[:, 0],
        "gw_pairing_null": costs[:, 1:].mean(axis=1),
        "gw_pairing_p": p_value(products[:, 0], products[:, 1:]),
        "model_rdms": np.stack(rdms).astype(np.float32),
        "brain_rdm": target[None].astype(np.float32),
    }
