"""The one place that decides whether a frame gives gaze, and what a blink is.

Each rule looks only at frames that have come, and marks their readings. When it learns more, it amends earlier readings
too. A file's readings wait `LOOK_AHEAD_S` before they become samples, and so gain from that; a camera's do not wait.
"""

from collections.abc import Mapping

from gazeshift.tracking.profile import EyeSettings
from gazeshift.tracking.validity.agreement import Agreement
from gazeshift.tracking.validity.fit import Fit
from gazeshift.tracking.validity.lids import Lids, mark_falling_together
from gazeshift.tracking.validity.reading import History, Reading, new_history
from gazeshift.tracking.validity.stalls import Stalls
from gazeshift.tracking.validity.view import EyeInView


class _EyeRules:
    def __init__(self, settings: EyeSettings) -> None:
        self.history: History = new_history()
        self._stalls, self._view = Stalls(self.history), EyeInView(self.history)
        self._lids, self._fit = Lids(self.history), Fit(self.history) if settings.usual_match else None

    def judge(self, reading: Reading) -> None:
        self.history.append(reading)
        self._stalls.judge(reading)
        self._view.judge(reading)
        if reading.in_view:
            self._lids.judge(reading)
            if self._fit:
                self._fit.judge(reading)


class Validity:
    """Judges the frames of one recording or live session, in order."""

    def __init__(self, eyes: Mapping[str, EyeSettings]) -> None:
        self._eyes = {eye: _EyeRules(settings) for eye, settings in eyes.items()}
        self._agreement = Agreement() if len(eyes) == 2 else None

    def judge(self, readings: dict[str, Reading], time_s: float) -> None:
        """Mark the readings of one frame set. One that repeats its eye's last frame number keeps that one's marks."""
        for eye, reading in readings.items():
            rules = self._eyes[eye]
            if rules.history and rules.history[-1].number == reading.number:
                readings[eye] = rules.history[-1]
            else:
                rules.judge(reading)
        if self._agreement:
            mark_falling_together(self._eyes["left"].history, self._eyes["right"].history, time_s)
            self._agreement.judge(readings.get("left"), readings.get("right"), time_s)
