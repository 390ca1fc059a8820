"""The paper's near-eye methods on simulated people, with steady and with changing light and fit.

Both sets have the same people, who look at the same targets in two wearings each. A tenth of them are tested. Run the
same command again to resume it.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gazeshift
from gazeshift.core.cores import usable_cores
from gazeshift.datasets.simulation import Simulation
from gazeshift.paper.benchmark_tables import as_text

CONDITIONS = {"steady": {"slip_mm": 0.0, "changes": False}, "changing": {"slip_mm": 0.5, "changes": True}}
RECIPES = ("table3-small", "table5-small", "paper-plus-small")
CALIBRATORS = ["ridge", "polynomial"]  # The paper's, and that of the authors' code.
STEPS = 4125  # Half a million redirections.


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, help="A folder for the simulated people, the models and the results.")
    parser.add_argument("--people", type=int, default=60)
    parser.add_argument("--seconds", type=float, default=100.0, help="Of each wearing.")
    parser.add_argument("--side-px", type=int, default=160, help="Of the images. Recipes of full size take 400.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--k", type=int, nargs="+", default=[17, 30, 60], help="Calibration fixations.")
    parser.add_argument("--splits", type=int, default=10, help="Draws of those fixations.")


def simulated_people(condition: str, options: argparse.Namespace) -> Path:
    """This is `gazeshift simulate`, on every core."""
    root = options.out / f"{condition}-people"
    sizes = {"people": options.people, "seconds": options.seconds, "wearings": 2, "fps": 4.0}
    sizes["size_wh"] = options.side_px, options.side_px
    with ProcessPoolExecutor(usable_cores()) as pool:
        Simulation(layout="vrgaze", seed=0, **sizes, **CONDITIONS[condition]).write(root, pool.map)
    return root


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--recipes", nargs="+", default=RECIPES, help="As in `gazeshift compare`.")
    parser.add_argument("--steps", type=int, default=STEPS)
    options = parser.parse_args()

    roots = {condition: simulated_people(condition, options) for condition in CONDITIONS}
    for condition, root in roots.items():
        out = options.out / f"{condition}-{options.steps}"
        results = gazeshift.compare(
            root,
            options.recipes,
            out,
            seeds=options.seeds,
            steps=options.steps,
            k=options.k,
            splits=options.splits,
            calibrators=CALIBRATORS,
        )
        (out / "results.json").write_text(json.dumps(results, indent=1))
        print(f"With {condition} light and fit", as_text(results), "", sep="\n\n")


if __name__ == "__main__":
    main()
