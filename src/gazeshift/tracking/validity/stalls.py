"""Whether a camera repeats one picture.

Equal pictures give equal measurements, so those are compared. Strong compression also repeats a picture while the eye
rests, so a video that has often done so gets far longer than one whose noise has always shown.
"""

from gazeshift.tracking.validity.reading import History, Reading, since

# Steps of the pupil, in image points. A pixel of the network's input is about 0.02.
_EQUAL, _QUIET, _MOVED = 2e-6, 4e-5, 2e-3
_STEPS_TO_THAW = 3  # Where a frozen picture is compressed, each key frame stirs it for a step or two.
_NOISY_STALL_S, _STALL_S = 0.3, 3.0
_SHARPENING_S = 1.0  # A codec goes on improving a picture that has frozen, so it is not quiet at once.
_LEAST_STEPS = 20  # To know that a video is noisy,
_MOST_QUIET_SHARE = 0.04  # and the share of them that may be quiet by chance.


class Stalls:
    def __init__(self, history: History) -> None:
        self._history = history
        self._steps = self._quiet_steps = 0
        self._quiet_since_s: float | None = None
        self._equal_since_s = self._quiet_s = 0.0
        self._stirs = 0
        self._was_noisy = self._is_frozen = False
        self._counts_before = 0, 0

    def judge(self, reading: Reading) -> None:
        if len(self._history) < 2:
            return
        last = self._history[-2]
        step = _step(last, reading)
        if step < _QUIET:
            self._add_quiet(reading, last, step)
        elif self._quiet_since_s is not None:
            self._stirs += 1
            self._equal_since_s = reading.time_s
            if step > _MOVED or self._stirs >= _STEPS_TO_THAW:
                self._thaw()
        self._steps += 1
        reading.frozen = self._is_frozen

    def _add_quiet(self, reading: Reading, last: Reading, step: float) -> None:
        if self._quiet_since_s is None:
            self._quiet_since_s, self._equal_since_s, self._quiet_s = reading.time_s, last.time_s, 0.0
            self._was_noisy = self._steps >= _LEAST_STEPS and self._quiet_steps < _MOST_QUIET_SHARE * self._steps
            self._counts_before = self._steps, self._quiet_steps
        self._stirs = 0
        self._quiet_steps += 1
        self._quiet_s += reading.time_s - last.time_s
        if step > _EQUAL:
            self._equal_since_s = reading.time_s
        is_too_long = reading.time_s - self._equal_since_s > _STALL_S
        if not self._is_frozen and (is_too_long or (self._was_noisy and self._quiet_s > _NOISY_STALL_S)):
            self._is_frozen = True
            for earlier in since(self._history, self._quiet_since_s - _SHARPENING_S):
                if earlier.time_s < self._quiet_since_s and _step(earlier, reading) > _MOVED:
                    break
                earlier.frozen = True

    def _thaw(self) -> None:
        if self._is_frozen:  # A stall says nothing of the video's noise.
            self._steps, self._quiet_steps = self._counts_before
        self._quiet_since_s, self._is_frozen = None, False


def _step(one: Reading, other: Reading) -> float:
    return max(abs(one.pupil_x - other.pupil_x), abs(one.pupil_y - other.pupil_y))
