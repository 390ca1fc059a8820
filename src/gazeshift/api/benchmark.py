"""Score encoders on a dataset's held-out people, under the paper's protocols."""

import logging
from collections.abc import Sequence
from itertools import product
from os import PathLike
from pathlib import Path

import numpy as np

from gazeshift.calibration.fitting import MIN_TARGETS
from gazeshift.datasets.opening import open_split
from gazeshift.errors import CalibrationError, SettingsError
from gazeshift.outputs.progress import progress
from gazeshift.storage.atomic import check_output, write_whole
from gazeshift.storage.model import STARTER
from gazeshift.study import protocols
from gazeshift.study.benchmark_report import benchmark_report
from gazeshift.study.benchmark_tables import Result
from gazeshift.study.encoders import LEVELS, Method, embed_fixations, open_method
from gazeshift.study.report import SIGNATURE
from gazeshift.study.trivial import trivial_methods

log = logging.getLogger(__name__)

FileName = str | PathLike[str]


def benchmark(
    dataset: FileName,
    models: FileName | Sequence[FileName] = (),
    *,
    report: FileName | None = None,
    k: Sequence[int] = (),
    splits: int = 10,
    seed: int = 0,
    onnx_levels: str = "0..1",
) -> list[Result]:
    """Return a result for each method, protocol, calibrator and K. The trivial baselines are always among them.

    `models` are folders from `train`, ONNX encoders or CSV tables of embeddings; by default, the built-in model.
    `k` replaces the paper's per-person calibration sizes. docs/paper.md has the protocols.
    """
    if onnx_levels not in LEVELS:
        raise SettingsError(f"--onnx-levels must be one of {', '.join(LEVELS)}; got {onnx_levels!r}.")
    paths = [Path(models)] if isinstance(models, str | PathLike) else [*map(Path, models)]
    bench = Bench(dataset, report, k, splits, seed)
    return bench.publish(bench.score([open_method(path, bench.split, onnx_levels) for path in paths or [STARTER]]))


class Bench:
    """A test split and its protocols. Whatever can be refused is refused here, before any long work."""

    def __init__(self, dataset: FileName, report: FileName | None, k: Sequence[int], splits: int, seed: int) -> None:
        self.ks, self.splits, self.seed = sorted(set(k or protocols.PER_PERSON_KS)), splits, seed
        for name, value, least in (("k", self.ks[0], MIN_TARGETS), ("splits", splits, 1), ("seed", seed, 0)):
            if value < least:
                raise SettingsError(f"--{name} must be at least {least}, got {value}.")
        self.split = open_split(dataset, held_out=True, labelled=True)
        firsts = np.unique(self.split.fixations, return_index=True)[1]
        self._plan(self.split.people[firsts], self.split.wearings[firsts])
        self.report, self.notices = None if report is None else Path(report), list[str]()
        if self.report is not None:
            check_output(self.report, "report", SIGNATURE)

    def _plan(self, people: np.ndarray, wearings: np.ndarray) -> dict[tuple[str, int], list[protocols.Trial]]:
        plan = protocols.plan_trials(people, wearings, self.ks, self.splits, self.seed)
        if not any(plan.values()):
            raise CalibrationError(
                f"{self.split.root}: no held-out person has the {self.ks[0] + protocols.MIN_TEST_FIXATIONS} fixations "
                f"that K = {self.ks[0]} needs; the most is {np.unique(people, return_counts=True)[1].max()}. "
                "Lower --k, or use longer recordings."
            )
        return plan

    def _notice(self, text: str) -> None:
        self.notices.append(text)
        log.warning("%s", text)

    def score(self, methods: Sequence[Method]) -> list[Result]:
        methods = [*methods, *trivial_methods(self.split.size_wh)]
        names = [method.name for method in methods]
        if twice := [name for name in names if names.count(name) > 1]:
            raise SettingsError(f"Two methods are named {twice[0]}. Rename a folder or file, so that the rows differ.")
        for method in methods:
            if method.seen_people:
                self._notice(f"{method.name} was trained on test people: {', '.join(method.seen_people)}.")
        views, damaged = embed_fixations(self.split, methods)
        if skipped := damaged + self.split.missing:
            self._notice(f"{skipped} images are missing or damaged, and were skipped.")
        plan = self._plan(views[0].people, views[0].wearings)
        if left_out := [f"{protocol} K = {k}" for (protocol, k), trials in plan.items() if not trials]:
            self._notice(f"There are too few fixations for: {', '.join(left_out)}.")

        jobs = list(product(zip(methods, views, strict=True), filter(plan.get, plan), protocols.CALIBRATORS))
        results = []
        with progress("Calibrating") as advance:
            for (method, fixations), (protocol, k), calibrator in jobs:
                people_deg = protocols.errors_by_person_deg(fixations, plan[protocol, k], calibrator)
                results.append(
                    {"method": method.name, "protocol": protocol, "calibrator": calibrator, "k": k}
                    | spread_over(people_deg)
                    | {"origin": method.origin, "seen_people": list(method.seen_people)}
                )
                advance(len(results) / len(jobs))
        return results

    def publish(self, results: list[Result]) -> list[Result]:
        if self.report is not None:
            title = f"{self.split.root.resolve().name} ({self.split.layout})"
            write_whole(self.report, benchmark_report(title, results, self.notices).encode(errors="replace"))
        return results


def spread_over(people_deg: dict[str, float]) -> Result:
    errors_deg = list(people_deg.values())
    return {"mean_deg": float(np.mean(errors_deg)), "std_deg": float(np.std(errors_deg)), "people_deg": people_deg}
