"""Score `remote-fast` on MPIIGaze's eye crops. columbia.py sets it beside the paper's methods."""

import argparse
import time
from pathlib import Path

import numpy as np

import gazeshift
from gazeshift.paper.benchmark_tables import as_text

STEPS = {"remote-fast": 3000, "remote-fast-one-step": 1}
FOLD_STEPS = 500


def one_person(data: Path, out: Path, seed: int) -> list[dict]:
    """Training sees no gaze. The even rows' labels chose the design, so only the odd ones are scored."""
    arrays = np.load(data / "mpiigaze-p00" / "p00.npz")
    unlabelled, tested = out / "p00.npz", out / "odd-rows.npz"
    if not tested.exists():  # Writing them again would make finished models stale.
        np.savez(unlabelled, image=arrays["image"], head_pose=arrays["head_pose"])
        np.savez(tested, image=arrays["image"][1::2], gaze=arrays["gaze"][1::2])
    models = []
    for name, steps in STEPS.items():
        started_s, options = time.process_time(), {"recipe": "remote-fast", "steps": steps, "device": "cpu"}
        models.append(gazeshift.train(unlabelled, out / f"{name}-seed{seed}", seed=seed, **options))
        print(f"{name}: {time.process_time() - started_s:.0f} CPU seconds", flush=True)
    return gazeshift.benchmark(tested, models)


def everyone(data: Path, out: Path) -> list[dict]:
    return gazeshift.compare(data / "mpiigaze-15x9", "remote-fast", out, steps=FOLD_STEPS, device="cpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=["p00", "15x9"])
    parser.add_argument("data", type=Path, help="The folder that holds mpiigaze-p00 and mpiigaze-15x9.")
    parser.add_argument("out", type=Path, help="A folder for the models. Finished ones are reused.")
    parser.add_argument("--seed", type=int, default=0, help="For p00's trainings.")
    options = parser.parse_args()
    (out := options.out / options.set).mkdir(parents=True, exist_ok=True)
    is_one = options.set == "p00"
    print(as_text(one_person(options.data, out, options.seed) if is_one else everyone(options.data, out)))


if __name__ == "__main__":
    main()
