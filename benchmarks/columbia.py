"""The paper's remote experiment on real people: Table 8's methods and Table 5's ablations, on Columbia Gaze.

The people who are tested are left out of training, and 100 labels of the other tested people calibrate each, with the
head's pose. Run the same command again to resume it.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import gazeshift
from gazeshift.paper.benchmark_tables import Result, as_text
from gazeshift.paper.compare import TABLES

GROUPS = {
    "headline": ("remote-fast", "remote", "remote-autoencoder-matched"),
    "table5": (*TABLES["table5-remote"], "remote-plus"),
    "table8": TABLES["table8"],
}
FAST_STEPS = 3000  # About 2 minutes on two cores.
STEPS = 12_000  # An estimate of what `remote` does in 10 minutes on two cores.
BASELINE = "standardised pixels"


def split_people(crops: Path, out: Path) -> tuple[Path, Path]:
    """Hold out every third person. The training file has no gaze."""
    trained, tested = out / "train.npz", out / "test.npz"
    if not tested.exists():  # Writing them again would make finished models stale.
        arrays = dict(np.load(crops))
        is_tested = np.unique(arrays["subject"], return_inverse=True)[1] % 3 == 2
        np.savez(trained, **{name: values[~is_tested] for name, values in arrays.items() if name != "gaze"})
        np.savez(tested, **{name: values[is_tested] for name, values in arrays.items()})
    return trained, tested


def recipe_file(name: str, steps: int, out: Path) -> Path:
    """A length in steps is the same on a GPU, and names the model's folder."""
    steps = FAST_STEPS if name == "remote-fast" else steps
    path = out / f"{name}-{steps}.toml"
    path.write_text(f'base = "{name}"\nsteps = {steps}\n')
    return path


def ratios(results: list[Result]) -> str:
    errors_deg = {result["method"]: result["mean_deg"] for result in results if result["calibrator"] == "ridge"}
    lines = [f"{error_deg / errors_deg[BASELINE]:.2f}  {method}" for method, error_deg in errors_deg.items()]
    return "\n".join([f"With ridge, times the error of {BASELINE}:", *lines])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("crops", type=Path, help="An .npz with image, gaze, head_pose, subject and picture.")
    parser.add_argument("out", type=Path, help="A folder for the models, report.html and results.json.")
    parser.add_argument("recipes", nargs="*", default=["headline"], help=f"Recipes, or any of: {', '.join(GROUPS)}.")
    parser.add_argument("--test", type=Path, help="Other people to test on. All of `crops` then trains.")
    parser.add_argument("--steps", type=int, default=STEPS, help="For every recipe but remote-fast.")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--splits", type=int, default=10, help="Draws of 100 labels for each person.")
    parser.add_argument("--calibrators", nargs="+", default=["ridge", "mlp"])
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    trained, tested = (options.crops, options.test) if options.test else split_people(options.crops, options.out)
    names = dict.fromkeys(name for given in options.recipes for name in GROUPS.get(given, [given]))
    results = gazeshift.compare(
        trained,
        [recipe_file(name, options.steps, options.out) for name in names],
        options.out,
        test=tested,
        seeds=options.seeds,
        splits=options.splits,
        calibrators=list(dict.fromkeys(["ridge", *options.calibrators])),
        head_pose=True,
    )
    (options.out / "results.json").write_text(json.dumps(results, indent=1))
    print(as_text(results), ratios(results), sep="\n\n")


if __name__ == "__main__":
    main()
