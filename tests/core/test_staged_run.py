import numpy as np
import pytest

from gazeshift import Profile, Tracker
from gazeshift.core.graph_builder import Graph
from gazeshift.core.staged_run import StagedRun


def test_an_unchanged_input_counts_as_it_was():
    graph = Graph()
    a, b = (graph.input(name, np.float32, 2) for name in "ab")
    graph.output("sum", (a * 2 + 1) * b + a, 2)
    inputs = {"a": np.float32([[1, 2]]), "b": np.float32([[10, 20]])}
    run = StagedRun(graph.model().SerializeToString(), inputs, "sum")
    assert run().tolist() == [[31, 102]]

    inputs["a"][:], inputs["b"][:] = 0, 1
    assert run(unchanged={"a"}).tolist() == [[4, 7]]
    assert run().tolist() == [[1, 1]]


def test_cameras_that_take_turns_give_the_gaze_of_the_whole_graph(profile, frames):
    profile = Profile.load(profile)
    in_turns, numbers = Tracker(profile), {"left": 0, "right": 0}
    for step in range(1, 12):
        numbers[("left", "right")[step % 2]] = 3 * step
        images = {eye: frames[eye][number] for eye, number in numbers.items()}
        ours, whole = in_turns.update(**images, frames=numbers), Tracker(profile).update(**images)

        assert {eye: one.frame for eye, one in ours.eyes.items()} == numbers
        for eye, one in ours.eyes.items():
            assert one.pupil_x_px == pytest.approx(whole.eyes[eye].pupil_x_px, abs=1e-3)
        if ours.valid and whole.valid:
            assert ours[2:4] == pytest.approx(whole[2:4], abs=0.2)
