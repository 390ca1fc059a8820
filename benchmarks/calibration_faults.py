"""How `calibrate` treats damaged and undamaged target tables, on simulated wearers and on real recordings.

Each wearer's frames are measured once. Every table then goes through the product's reader, checks and fits.
A profile misleads if an eye is both over 2° off and worse than three times its reported error.
"""

import argparse
import logging
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from calibration_sessions import FPS, Session, SessionFootage, draw_session, measured_by, real_bank, simulated_bank
from labelled import labelled_folders, print_row

from gazeshift.calibration.coverage import check_coverage
from gazeshift.calibration.reading import trusted_reading
from gazeshift.errors import CalibrationError, TableError
from gazeshift.geometry import angle_between
from gazeshift.tables.targets import read_targets

HIDDEN = "Mirrored, turned or slightly scaled as a whole"
_HIDDEN_SCALE = 1.5


def _targets(session):
    """Return the rows of each target. A moving one counts in half seconds."""
    rows = np.arange(len(session.rows))
    if session.names is not None:
        return [rows[session.names == name] for name in dict.fromkeys(session.names)]
    return np.split(rows, rows[1:] if len(rows) < 100 else rows[:: FPS // 2][1:])


def _edited(session, rng, edit):
    """Apply `edit` to the angles of one target."""
    angles_deg, targets = session.angles_deg.copy(), _targets(session)
    rows = targets[rng.integers(len(targets))]
    axis = rng.choice(2, p=(weights := np.abs(angles_deg[rows[0]]) + 0.01) / weights.sum())
    angles_deg[rows, axis] = edit(angles_deg[rows, axis])
    return replace(session, angles_deg=angles_deg)


def _reordered(session, order):
    angles_deg, targets = session.angles_deg.copy(), _targets(session)
    for rows, other in zip(targets, order, strict=True):
        angles_deg[rows] = session.angles_deg[targets[other]][np.arange(len(rows)) * len(targets[other]) // len(rows)]
    return replace(session, angles_deg=angles_deg)


def offset(session, rng):
    frames = round(rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(0.3), np.log(6))) * FPS)
    return replace(session, first=max(session.first - frames, 0))


def offset_by_whole_targets(session, rng):
    targets = _targets(session)
    frames = session.rows[targets[rng.integers(1, 4)][0], 0] - session.rows[0, 0]
    return replace(session, first=max(session.first + rng.choice([-1, 1]) * frames, 0))


def swapped_rows(session, rng):
    order = np.arange(len(_targets(session)))
    pair = rng.choice(order, 2, replace=False)
    order[pair] = pair[::-1]
    return _reordered(session, order)


def shifted_rows(session, rng):
    return _reordered(session, np.roll(np.arange(len(_targets(session))), rng.choice([-3, -2, -1, -1, 1, 1, 2, 3])))


def shuffled_rows(session, rng):
    return _reordered(session, rng.permutation(len(_targets(session))))


def mistyped_row(session, rng):
    gain, shift_deg = [(0.1, 0), (0, 0), (1, 10), (1, -10), (1, 5), (1, -5), (2, 0), (1, 30)][rng.integers(8)]
    return _edited(session, rng, lambda angles_deg: gain * angles_deg + shift_deg)


def wrong_sign(session, rng):
    if rng.random() < 0.2:
        return replace(session, angles_deg=session.angles_deg * rng.permutation([1, -1]))
    return _edited(session, rng, np.negative)


def wrong_unit(session, rng):
    angles_deg, radians = session.angles_deg, np.radians(session.angles_deg)
    choices = [
        radians,
        angles_deg / np.abs(angles_deg).max(axis=0),  # Shares of the screen.
        np.tan(radians) * rng.uniform(25, 130),  # Centimetres on a screen at this distance.
        np.tan(radians) * rng.uniform(25, 130) / 2.54,
        np.tan(radians) * 2000,  # Pixels.
        angles_deg * rng.choice([0.5, 2]),  # Half angles for whole ones.
        np.where(rng.permutation([True, False]), radians, angles_deg),
    ]
    return replace(session, angles_deg=choices[rng.integers(len(choices))])


DAMAGES = (
    offset,
    offset,
    offset_by_whole_targets,
    swapped_rows,
    shifted_rows,
    shuffled_rows,
    mistyped_row,
    wrong_sign,
    wrong_unit,
)


def is_hidden(true: Session, damaged: Session) -> bool:
    """Say from the tables alone whether the damaged one is right for a camera at another roll, mirror or distance."""
    if true.first != damaged.first or np.allclose(true.angles_deg, damaged.angles_deg):
        return False
    design = np.c_[true.angles_deg, np.ones(len(true.angles_deg))]
    matrix = np.linalg.lstsq(design, damaged.angles_deg)[0]
    gains = np.linalg.svdvals(matrix[:2])
    is_linear = np.abs(design @ matrix - damaged.angles_deg).max() < 0.05 * np.abs(damaged.angles_deg).max()
    return bool(is_linear and gains[1] > 1 / _HIDDEN_SCALE and gains[0] < _HIDDEN_SCALE)


def judge(session: Session) -> tuple[list[str], str]:
    """Calibrate, and return the outcomes that apply with a line about them."""
    footage, bank = SessionFootage(session), session.bank
    try:
        targets = read_targets(session.table(), footage.times_s)
        check_coverage(targets, "The table")
        reading = trusted_reading(footage, targets)
    except (CalibrationError, TableError) as error:
        return ["refused"], str(error)
    outcomes, words = {"accepted", *(["offset found"] if reading.offset_s else [])}, []
    for name, eye in reading.eyes.items():
        measured = measured_by(bank, name, eye.measured.meter)
        probes = measured[np.isin(measured.frames, session.probes())]
        true_deg = angle_between(eye.fit.mapping.predict(probes.embeddings)[0], bank.gaze_deg[probes.frames]).mean()
        if true_deg > 2:
            outcomes.add("over 2° off")
        if true_deg > max(2, 3 * eye.error_deg):
            outcomes.add("misleading")
        words.append(f"reported {eye.error_deg:.2f}°, true {true_deg:.2f}°, left out {len(eye.fit.bad_targets)}")
    return sorted(outcomes), f"offset {reading.offset_s:.2f} s; {'; '.join(words)}"


def draw_case(banks, seed, number, *, is_damaged):
    rng = np.random.default_rng([seed, number, is_damaged])
    real = [bank for bank in banks if bank.tables]
    choices = real if real and rng.random() < 0.25 else [bank for bank in banks if not bank.tables]
    session = draw_session(choices[rng.integers(len(choices))], rng)
    if not is_damaged:
        return "Undamaged", session
    damage = DAMAGES[number % len(DAMAGES)]
    damaged = damage(session, rng)
    return HIDDEN if is_hidden(session, damaged) else damage.__name__.replace("_", " ").capitalize(), damaged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", type=Path, nargs="*", default=[], help="Folders of labelled recordings.")
    parser.add_argument("--seed", type=int, default=0, help="Of the first wearer, and of the tables.")
    parser.add_argument("--wearers", type=int, default=6)
    parser.add_argument("--damaged", type=int, default=360)
    parser.add_argument("--undamaged", type=int, default=300)
    parser.add_argument("--model", type=Path)
    options = parser.parse_args()
    logging.basicConfig(level=logging.ERROR)
    banks = [simulated_bank(options.seed + wearer, options.model) for wearer in range(options.wearers)]
    banks += [real_bank(folder, options.model) for root in options.real for folder in labelled_folders(root)]
    counts = defaultdict(Counter)
    for is_damaged, total in ((False, options.undamaged), (True, options.damaged)):
        for number in range(total):
            kind, session = draw_case(banks, options.seed, number, is_damaged=is_damaged)
            outcomes, words = judge(session)
            counts[kind, "real" if session.bank.tables else "simulated"].update(["tables", *outcomes])
            if kind != HIDDEN and ("misleading" in outcomes or (not is_damaged and outcomes != ["accepted"])):
                print(f"{kind} {number} ({session.layout}): {', '.join(outcomes)}: {words}", flush=True)
    columns = ("tables", "refused", "accepted", "offset found", "over 2° off", "misleading")
    print_row("Table", "data", *columns)
    for names, count in sorted(counts.items()):
        print_row(*names, *(count[column] for column in columns))


if __name__ == "__main__":
    main()
