"""Simulated listeners, and their stories in the files that aligners write."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from support.models import WORDS

PLAIN_WORDS = sorted({word.lower() for word in WORDS if word.isalpha()})


class Stories:
    """Stories of random words. The responses follow each word's four features."""

    def __init__(self, lengths, seed=0, tr=2.0, targets=12):
        self.rng, self.lengths, self.tr = np.random.default_rng(seed), lengths, tr
        self.words, self.features = {}, {}
        for name, volumes in lengths.items():
            onsets = np.sort(self.rng.uniform(0, tr * volumes - 0.01, 3 * volumes)).round(2)
            text = self.rng.choice(PLAIN_WORDS, len(onsets))
            self.words[name] = pd.DataFrame({"text": text, "onset": onsets})
            self.features[name] = self.rng.standard_normal((len(onsets), 4))
        self.weights = self.rng.standard_normal((4, targets))

    def per_volume(self, name):
        volume = (self.words[name]["onset"] / self.tr + 1e-9).astype(int)
        means = pd.DataFrame(self.features[name]).groupby(volume).mean()
        return means.reindex(range(self.lengths[name]), fill_value=0).to_numpy()

    def signal(self, name):
        """Each target has a deviation of 1, and responds two volumes after a word."""
        late = np.pad(self.per_volume(name), ((2, 0), (0, 0)))[:-2] @ self.weights
        return late / late.std(axis=0)

    def heard(self, name, noise=1.0):
        signal = self.signal(name)
        return 1000 + signal + noise * self.rng.standard_normal(signal.shape)

    def study(self, heard, **experiment):
        """`heard` has each subject's stories, or their responses by the story's name."""
        words = [table.assign(run=name) for name, table in self.words.items()]
        pd.concat(words).to_csv("words.tsv", sep="\t", index=False)
        np.save("features.npy", np.concatenate(list(self.features.values())))
        for subject, names in heard.items():
            for name in names:
                values = names[name] if isinstance(names, dict) else self.heard(name)
                np.save(f"{subject}_{name}.npy", values)
        dataset = {"kind": "narrative", "stimuli": "words.tsv", "tr": self.tr, "simulated": True}
        dataset |= {"responses": "{subject}_{run}.npy", "subjects": list(heard)}
        return {
            "models": {"m": {"features": "features.npy"}},
            "datasets": {"d": dataset},
            "experiments": {"e": {"dataset": "d", "split": []} | experiment},
        }


def written(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")
    return str(path)


def save_textgrid(path, tiers, form="long"):
    """`tiers` lists each tier's name and its (start, end, label)."""
    quoted = [(name, [(a, b, x.replace('"', '""')) for a, b, x in rows]) for name, rows in tiers]
    if form == "chronological":
        lines = ['"Praat chronological TextGrid text file"', "0 900   ! Time domain."]
        lines += [f"{len(tiers)}   ! Number of tiers."]
        lines += [f'"IntervalTier" "{name}" 0 900' for name, _ in quoted]
        every = sorted((a, n, b, x) for n, (_, rows) in enumerate(quoted, 1) for a, b, x in rows)
        return written(path, "\n".join([*lines, *(f'{n} {a} {b}\n"{x}"' for a, n, b, x in every)]))
    lines = ["xmin = 0", "xmax = 900", "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, rows) in enumerate(quoted, 1):
        lines += [f"item [{number}]:", 'class = "IntervalTier"', f'name = "{name}"', "xmin = 0"]
        lines += ["xmax = 900", f"intervals: size = {len(rows)}"]
        for place, (a, b, label) in enumerate(rows, 1):
            lines += [f"intervals [{place}]:", f"xmin = {a}", f"xmax = {b}", f'text = "{label}"']
    if form == "short":
        lines = [line.split(" = ", 1)[-1] for line in lines if not line.endswith("]:")]
    return written(
        path, "\n".join(['File type = "ooTextFile"\nObject class = "TextGrid"\n', *lines])
    )


def intervals(words, later=0.0, case=str):
    return [(t + later, t + later + 0.01, case(x)) for x, t in words[["text", "onset"]].to_numpy()]


def save_gentle(folder, words, unaligned=(), transcript=None):
    """Both of Gentle's files. The words at the places `unaligned` have no times."""
    entries, lines = [], []
    for place, (start, end, text) in enumerate(intervals(words)):
        times = {} if place in unaligned else {"start": start, "end": end}
        entries.append({"word": text, "case": "success" if times else "not-found-in-audio"} | times)
        lines.append(f"{text},{text.lower()},{start},{end}" if times else f"{text},,,")
    content = {"transcript": transcript or " ".join(words["text"]), "words": entries}
    written(f"{folder}/align.json", json.dumps(content))
    written(f"{folder}/align.csv", "\r\n".join(lines))
