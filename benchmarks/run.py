"""Time brainalign beside its peers on the same data and threads, and compare the answers."""

import argparse
import os
import sys
import tempfile
import timeit
from pathlib import Path

import features
import full_width
import long_text
import scoring
from measure import compare, isolated


def matrix_product_rate(device: str) -> float:
    """Floating-point operations a second, by the fastest float32 product at hand."""
    import torch

    from brainalign.products import linear

    size = 8192 if device == "cuda" else 2048
    square = torch.rand(size, size, device=device)
    products: list = [lambda: (square @ square)[0, 0].item()]
    if device == "cpu":
        products += [lambda: square.numpy() @ square.numpy(), lambda: linear(square, square)]
    return (
        2 * size**3 / min(min(timeit.repeat(product, number=1, repeat=8)) for product in products)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--only", nargs="+", default=[""], help="run the rows whose names hold these texts"
    )
    parser.add_argument(
        "--decoder", default="distilbert/distilgpt2", help="hub id, or a folder's full path"
    )
    parser.add_argument("--encoder", default="distilbert/distilbert-base-uncased")
    options = parser.parse_args()
    os.environ.update(
        {
            f"{pool}_NUM_THREADS": str(options.threads)
            for pool in ("OMP", "MKL", "OPENBLAS", "NUMBA", "RAYON")
        }
    )
    # Where Slurm is installed but not running, Snakemake would wait 9 s for it on every call.
    os.environ.setdefault("SLURM_CONF", os.devnull)
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
    rate, agreed = isolated(matrix_product_rate, options.device), True
    print(
        f"{options.device}, {options.threads} threads; matrix products run at "
        f"{rate / 1e9:,.0f} GFLOP/s\n"
    )
    print(
        "| Work | Ours | Fastest peer | Its time | Ratio | Target | Answers "
        "|\n|---|---|---|---|---|---|---|",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as folder:
        backend = full_width.faster_backend(options.device)
        cases = []
        if options.device == "cpu":
            import demo
            import largest_study
            import whole_study

            cases += largest_study.cases(Path(folder), options.threads, backend)
            cases.append(demo.case(Path(folder), options.threads))
            cases.append(whole_study.case(Path(folder), options.threads))
        cases += full_width.cases(options.device, backend)
        cases += scoring.cases(options.device)
        cases += features.cases(options.device, options.decoder, options.encoder)
        cases.append(long_text.case(options.device, options.decoder, Path(folder)))
        for case in (case for case in cases if any(text in case.name for text in options.only)):
            row, agrees = compare(case, rate)
            print(row, flush=True)
            agreed &= agrees
    sys.exit(0 if agreed else "Some answers disagree, or some memory is past its limit.")


if __name__ == "__main__":
    main()
