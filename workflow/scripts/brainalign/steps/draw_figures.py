"""Draw every figure that each experiment has the results for, and write its brain maps."""

from brainalign import store
from brainalign.figures.catalogue import figures_of
from brainalign.figures.style import Style, save
from brainalign.job import Job
from brainalign.layout import slug
from brainalign.results.experiment import load_gathered
from brainalign.results.maps import write_maps
from brainalign.stats.bootstrap import Bootstrap


def run(job: Job) -> None:
    experiments, study = load_gathered(job.inputs["gathered"])
    leaderboard, root = (
        store.read_record(job.inputs["statistics"])["leaderboard"],
        job.settings["root"],
    )
    bootstrap = Bootstrap(job.settings["resamples"], job.settings["level"], job.settings["seed"])
    style, drawn = Style(experiments), []
    with store.atomic(f"{root}/figures") as figures, store.atomic(f"{root}/maps") as maps:
        figures.mkdir()
        maps.mkdir()
        for results in (results for results in experiments if results.cell_rows):
            folder, leaders = (
                slug(results.name),
                [row for row in leaderboard if row["experiment"] == results.name],
            )
            group_maps = write_maps(
                results, study["datasets"][results.settings["dataset"]], leaders, maps / folder
            )
            for name, figure, caption in figures_of(results, leaders, group_maps, style, bootstrap):
                save(figure, figures / folder / name, results)
                drawn.append(
                    {
                        "experiment": results.name,
                        "path": f"{root}/figures/{folder}/{name}.png",
                        "caption": caption,
                    }
                )
    store.write_record(job.output, job.fingerprint, {"figures": drawn})
