"""A test split with its protocols, on which `benchmark` and `compare` score their methods."""

import logging
from collections.abc import Sequence
from itertools import product
from os import PathLike
from pathlib import Path

import numpy as np

from gazeshift.calibration.fitting import MIN_TARGETS
from gazeshift.core.atomic import check_output, write_whole
from gazeshift.core.progress import progress
from gazeshift.core.suffixes import check_suffix
from gazeshift.datasets.crops import PATCH_WH, Crops
from gazeshift.datasets.opening import open_split
from gazeshift.errors import CalibrationError, SettingsError
from gazeshift.outputs.report import SIGNATURE
from gazeshift.paper import protocols
from gazeshift.paper.benchmark_report import benchmark_report
from gazeshift.paper.benchmark_tables import Result
from gazeshift.paper.leave_one_out import FoldModels
from gazeshift.paper.methods import Method, embed_fixations
from gazeshift.paper.trivial import cut_to_sizes, trivial_crop_methods, trivial_methods

log = logging.getLogger(__name__)

FileName = str | PathLike[str]
_MOST_CROP_K = 1000  # A calibration's time grows with the cube of K.


class Scorer:
    """A test split and its protocols. Whatever can be refused is refused here, before any long work."""

    def __init__(
        self,
        dataset: FileName,
        report: FileName | None,
        k: Sequence[int],
        splits: int,
        seed: int,
        *,
        calibrators: str | Sequence[str] = (),
        head_pose: bool = False,
    ) -> None:
        self.calibrators = [calibrators] if isinstance(calibrators, str) else list(dict.fromkeys(calibrators))
        if unknown := [name for name in self.calibrators if name not in protocols.CALIBRATORS]:
            raise SettingsError(f"--calibrator must be one of {', '.join(protocols.CALIBRATORS)}; got {unknown[0]!r}.")
        for name, value, least in (
            ("k", min(k, default=MIN_TARGETS), MIN_TARGETS),
            ("splits", splits, 1),
            ("seed", seed, 0),
        ):
            if value < least:
                raise SettingsError(f"--{name} must be at least {least}, got {value}.")
        self.split = open_split(dataset, held_out=True, labelled=True)
        self.is_remote, self.splits, self.seed = isinstance(self.split, Crops), splits, seed
        self.head_pose = head_pose
        if head_pose and not (isinstance(self.split, Crops) and np.isfinite(self.split.poses_deg).all()):
            raise SettingsError(
                f"{self.split.root} does not give the head's pose for every labelled image. Leave --head-pose out or, "
                "in an .npz file, add the array head_pose."
            )
        self.ks = sorted(set(k or (protocols.CROP_KS if self.is_remote else protocols.PER_PERSON_KS)))
        if self.is_remote and self.ks[-1] > _MOST_CROP_K:
            raise SettingsError(f"--k must be at most {_MOST_CROP_K}, got {self.ks[-1]}.")
        firsts = np.unique(self.split.fixations, return_index=True)[1]
        self._trials(self.split.people[firsts], self.split.wearings[firsts])
        self.report, self.notices = None if report is None else Path(report), list[str]()
        if self.report is not None:
            check_suffix(self.report, "report", ".html", ".htm")
            check_output(self.report, "report", SIGNATURE)

    def _trials(self, people: np.ndarray, wearings: np.ndarray) -> dict[tuple[str, int], list[protocols.Trial]]:
        if self.is_remote:
            plan = protocols.plan_crop_trials(people, self.ks, self.splits, self.seed)
            if not any(plan.values()):
                raise CalibrationError(
                    f"{self.split.root} has {len(people)} labelled crops, too few to calibrate on {self.ks[0]} "
                    "and test on others. Lower --k."
                )
            return plan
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

    def _calibrators(self, protocol: str) -> Sequence[str]:
        return self.calibrators or protocols.calibrators_for(protocol, is_remote=self.is_remote)

    def _trivial_methods(self) -> list[Method]:
        width, height = self.split.size_wh
        if not self.is_remote:
            return trivial_methods((width, height))
        if width < PATCH_WH[0] / 2:
            self._notice(
                f"These crops have only {width}×{height} pixels. The errors are not comparable with the paper's."
            )
        return trivial_crop_methods((width, height), head_pose=self.head_pose)

    def _plan(self, fixations: protocols.Fixations) -> dict[tuple[str, int], list[protocols.Trial]]:
        plan = self._trials(fixations.people, fixations.wearings)
        if left_out := [f"{protocol} K = {k}" for (protocol, k), trials in plan.items() if not trials]:
            self._notice(
                f"There are too few fixations to calibrate on K and test on the rest for: {', '.join(left_out)}."
            )
        return {key: trials for key, trials in plan.items() if trials}

    def score(
        self, models: Sequence[Method], folded: Sequence[FoldModels] = (), baselines: Sequence[Method] = ()
    ) -> list[Result]:
        """`baselines` need no training, and join those that stand in every table."""
        methods = [*models, *baselines, *self._trivial_methods()]
        _check_names([method.name for group in (methods, folded) for method in group])
        for method in models:
            if method.seen_people:
                self._notice(f"{method.name} was trained on test people: {', '.join(method.seen_people)}.")
        views, kept, damaged = embed_fixations(self.split, methods, head_pose=self.head_pose)
        if skipped := damaged + self.split.missing:
            self._notice(f"{skipped} images are missing or damaged, and were skipped.")
        plan, scored = self._plan(views[0]), list(zip(methods, views, strict=True))

        sizes = {model.embedding_size for group in (views[: len(models)], folded) for model in group}
        pixels_row = len(models) + len(baselines)
        scored[pixels_row + 1 : pixels_row + 1] = cut_to_sizes(*scored[pixels_row], sizes)
        names = [method.name for method, _ in scored]
        names[len(models) : len(models)] = [folds.name for folds in folded]
        _check_names(names)

        jobs = list(product(scored, [(*key, name) for key in plan for name in self._calibrators(key[0])]))
        results = []
        with progress("Calibrating") as advance:
            for (method, fixations), (protocol, k, calibrator) in jobs:
                people_deg = protocols.errors_by_person_deg(fixations, plan[protocol, k], calibrator)
                results.append(self._result(method, fixations.embedding_size, protocol, k, calibrator, people_deg))
                advance(len(results) / len(jobs))
        for folds in folded:
            protocol, by_k = protocols.LEAVE_ONE_OUT, {k: trials for (_, k), trials in plan.items()}
            errors_deg = folds.errors_deg(self.split[kept], by_k, self._calibrators(protocol), head_pose=self.head_pose)
            for (k, calibrator), people_deg in errors_deg.items():
                results.append(self._result(folds, folds.embedding_size, protocol, k, calibrator, people_deg))
        return sorted(results, key=lambda result: names.index(result["method"]))

    def _result(
        self,
        method: Method | FoldModels,
        embedding_size: int,
        protocol: str,
        k: int,
        calibrator: str,
        people_deg: dict[str, float],
    ) -> Result:
        return {
            "method": method.name,
            "embedding_size": embedding_size,
            "protocol": protocol,
            "calibrator": calibrator,
            "head_pose": self.head_pose,
            "k": k,
            **spread_over(people_deg),
            "origin": method.origin,
            "seen_people": list(method.seen_people) if isinstance(method, Method) else [],
        }

    def publish(self, results: list[Result]) -> list[Result]:
        if self.report is not None:
            title = f"{self.split.root.resolve().name} ({self.split.layout})"
            write_whole(self.report, benchmark_report(title, results, self.notices).encode(errors="replace"))
        return results


def _check_names(names: list[str]) -> None:
    if twice := [name for name in names if names.count(name) > 1]:
        raise SettingsError(f"Two methods are named {twice[0]}. Rename a folder or file, so that the rows differ.")


def spread_over(people_deg: dict[str, float]) -> Result:
    errors_deg = list(people_deg.values())
    return {"mean_deg": float(np.mean(errors_deg)), "std_deg": float(np.std(errors_deg)), "people_deg": people_deg}
