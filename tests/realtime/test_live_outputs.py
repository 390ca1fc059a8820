"""What each receiver gets."""

import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from live_driver import PATIENCE_S, free_udp_port, until
from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg
from websockets.sync.client import connect

import gazeshift
from gazeshift.outputs.avatar import AT_REST, Avatar, AvatarSettings, Lid
from gazeshift.outputs.one_euro import OneEuro
from gazeshift.outputs.osc import OscSender, read_address
from gazeshift.realtime.osc_input import request_in
from gazeshift.samples import EyeSample, Sample
from gazeshift.simulator.render import EyeState

RECENTRE = "/avatar/parameters/etvr_recenter"
X, Y = 0.3640, 0.2679  # The tangents of 20° and 15°.
V2 = "/avatar/parameters/v2"
GAZE = "/tracking/eye/LeftRightPitchYaw"
EXPECTED = {
    "vrchat": {GAZE: [-15, 20, -15, 20], "/tracking/eye/EyesClosedAmount": [0.2]},
    "etvr": {
        **{f"{V2}/Eye{side}{axis}": [value] for side in ("Left", "Right") for axis, value in (("X", X), ("Y", Y))},
        **{f"{V2}/EyeSquint{side}": [0] for side in ("Left", "Right")},
        f"{V2}/EyeLidLeft": [0.9],
        f"{V2}/EyeLidRight": [0.7],
        f"{V2}/PupilDilation": [0.5],
    },
    "babble": {
        **{f"/{side}Eye{axis}": [value] for side in ("Left", "Right") for axis, value in (("X", X), ("Y", Y))},
        **{f"/{side}EyeWiden": [0] for side in ("Left", "Right")},
        "/LeftEyeLid": [0.9],
        "/RightEyeLid": [0.7],
    },
}
PLAIN = AvatarSettings(lid_shut=0)


def sample_of(yaw_deg, pitch_deg, time_s=0.0, pupil_px=20, **openness):
    one = EyeSample(round(1e4 * time_s), yaw_deg, pitch_deg, True, 1, 1, False, pupil_px, 0, 0)
    eyes = {eye: one._replace(openness=lid) for eye, lid in openness.items()}
    return Sample(0, time_s, yaw_deg, pitch_deg, True, 1, eyes)


@pytest.mark.parametrize("kind", EXPECTED)
def test_each_receiver_gets_the_test_gaze_in_its_own_signs_and_units(kind, receiver, opened):
    opened(OscSender(kind, receiver.place)).send(Avatar(PLAIN).pose(sample_of(20, 15, left=0.9, right=0.7)))
    until(lambda: len(receiver.latest()) >= len(EXPECTED[kind]))

    assert receiver.latest() == {name: pytest.approx(values, abs=1e-4) for name, values in EXPECTED[kind].items()}
    if kind == "vrchat":
        assert receiver.datagrams[0] == build_msg(GAZE, [-15.0, 20.0, -15.0, 20.0]).dgram
    else:
        assert {datagram[-8:-4] for datagram in receiver.datagrams} == {b",f\0\0"}


def test_each_receiver_has_its_usual_port_on_this_computer():
    assert [read_address(kind, "") for kind in EXPECTED] == [("127.0.0.1", port) for port in (9000, 8889, 8888)]
    assert read_address("vrchat", "[::1]:9100") == ("::1", 9100)


def test_an_absent_eye_follows_the_other_and_a_gap_is_no_blink():
    avatar = Avatar(PLAIN)
    alone = avatar.pose(sample_of(20, 15, right=0.6))
    gap = avatar.pose(Sample(1, 0.1, None, None, False, 0, {}))
    after = avatar.pose(sample_of(-1, -2, 0.1001, right=1))

    assert alone.eyes_deg == gap.eyes_deg == {"left": (20, 15), "right": (20, 15)}
    assert alone.lids == {"left": Lid(0.6), "right": Lid(0.6)}
    assert gap.lids == AT_REST.lids
    assert after.eyes_deg["left"] == (-1, -2)  # The filter has started afresh.


def test_eyes_converge_on_the_calibrations_targets_as_in_vrchats_own_example():
    pose = Avatar().pose(sample_of(20.128, 15.252, left=1, right=1), distance_m=0.5 * 0.905)
    assert (pose.eyes_deg["left"][0], pose.eyes_deg["right"][0]) == pytest.approx((23.592, 16.503), abs=0.1)


def test_gain_and_lid_range_shape_the_pose():
    avatar = Avatar(AvatarSettings(gain=1.5, lid_shut=0.2, lid_open=0.8))
    pose = avatar.pose(sample_of(10, -4, left=0.98, right=0.5))

    assert pose.eyes_deg["left"] == (15, -6)
    assert (pose.lids["left"], pose.lids["right"]) == (pytest.approx(Lid(1, 0.5)), pytest.approx(Lid(0.5)))


def test_by_default_only_eyes_that_open_well_beyond_their_usual_are_wide():
    lids = Avatar().pose(sample_of(0, 0, left=1.08, right=1.4)).lids
    assert lids == {"left": Lid(1, 0), "right": Lid(1, 1)}


def test_lids_that_stay_half_shut_squint_and_a_wider_pupil_dilates():
    avatar = Avatar(PLAIN)
    samples = [sample_of(0, 0, n / 100, 20 if n < 980 else 28, left=0.5, right=1) for n in range(1000)]
    poses = [avatar.measure_pupils(sample) or avatar.pose(sample) for sample in samples]

    assert [poses[n].lids["left"].squint for n in (20, 60)] == pytest.approx([0, 0.8])
    assert poses[60].lids["right"].squint == 0
    assert (poses[979].dilation, poses[999].dilation) == pytest.approx((0.5, 0.74), abs=0.02)


def test_open_eyes_without_gaze_look_ahead_once_and_then_no_gaze_is_sent():
    avatar, seen = Avatar(), sample_of(20, 15, left=1)
    lost = seen._replace(valid=False, eyes={"left": seen.eyes["left"]._replace(valid=False, reason="misfit")})
    poses = [avatar.pose(sample) for sample in (seen, *(lost._replace(time_s=time_s) for time_s in (0.5, 1.5, 1.6)))]

    assert [pose.eyes_deg.get("left") for pose in poses] == [(20, 15), (20, 15), (0, 0), None]


def test_the_filter_calms_a_fixation_and_keeps_up_with_a_saccade():
    one_euro, noisy_deg = OneEuro(1), np.random.default_rng(0).normal(0, 0.3, (300, 2))
    noisy_deg[240:, 0] += 20
    smooth_deg = np.array([one_euro.update(tuple(angles), n / 120) for n, angles in enumerate(noisy_deg)])

    assert smooth_deg[60:240].std() < 0.3 / 3
    assert smooth_deg[243, 0] > 19


@given(st.lists(st.tuples(st.floats(-90, 90), st.sampled_from([0, 0.01, 0.005, 0.02, 1e-300, 5000])), min_size=1))
def test_the_filter_stays_among_its_inputs_whatever_the_times(steps):
    one_euro, yaws = OneEuro(1), [yaw_deg for yaw_deg, _ in steps]
    for yaw_deg, time_s in steps:
        assert min(yaws) - 1e-9 <= one_euro.update((yaw_deg, 0), time_s)[0] <= max(yaws) + 1e-9


def test_the_avatar_holds_its_direction_through_a_blink(person, fitted):
    tracker, avatar = gazeshift.Tracker(fitted), Avatar()
    closures = np.r_[np.zeros(12), np.linspace(0, 1, 6), np.ones(3), np.linspace(1, 0, 9), np.zeros(12)]  # 150 ms.
    samples = [
        tracker.update(**{eye: person.image(eye, EyeState(-15, 0, closure=c)) for eye in tracker.eyes}, time_s=n / 120)
        for n, c in enumerate(closures)
    ]
    poses = [*map(avatar.pose, samples)]

    assert not any(sample.valid for sample in samples[17:22])
    assert [lid.openness for lid in poses[19].lids.values()] == [0, 0]
    assert not any(lid.squint for pose in poses for lid in pose.lids.values())
    gaze_deg = np.array([[*pose.eyes_deg.values()] for pose in poses]).mean(axis=1)
    assert gaze_deg[0] == pytest.approx((-15, 0), abs=1.5)
    assert np.abs(gaze_deg - gaze_deg[0]).max() < 1


def test_only_a_true_asks_to_recentre():
    bundle = OscBundleBuilder(IMMEDIATELY)
    bundle.add_content(build_msg(RECENTRE, True))
    others = [build_msg(RECENTRE, value) for value in (False, 1, 1.0, [])] + [build_msg(RECENTRE + "x", True)]

    assert request_in(build_msg(RECENTRE, True).dgram) == RECENTRE
    assert request_in(bundle.build().dgram) == RECENTRE
    assert not any(request_in(message.dgram) for message in others)
    assert not request_in(b"#bundle\0" + bytes(8) + (-4).to_bytes(4, signed=True) + others[0].dgram)


@given(st.sampled_from([b"", b"#bundle\0" + bytes(8)]), st.binary(max_size=8), st.binary(max_size=30))
def test_no_other_datagram_recentres_or_raises(start, before, after):
    assert not request_in(start + before + RECENTRE.encode() + b"\0\0\0\0,f" + after)


@pytest.mark.windows
def test_the_websocket_gives_unfiltered_samples_as_json(live, urls, own_profile, person, receiver):
    running = live(*urls, profile=own_profile, page=False, websocket=True, osc=f"babble@{receiver.place}")
    person.look(20, 15)
    with connect(running.address, proxy=None) as client:

        def next_message():
            message = json.loads(client.recv(PATIENCE_S), parse_constant=pytest.fail)
            return message if sum((eye["yaw_deg"] or 0) > 10 for eye in message["eyes"].values()) == 2 else None

        message = until(next_message)
    until(lambda: len(running.samples) > message["frame"] + 10)  # Enough to see their order, even if it is the first.
    sample = running.samples[message["frame"]]

    assert (message["yaw_deg"], message["pitch_deg"]) == sample[2:4] == pytest.approx((20, 15), abs=1.5)
    assert message["eyes"]["left"] == sample.eyes["left"]._asdict()
    assert np.diff([one.time_s for one in running.samples]).min() > 0
    until(lambda: receiver.latest().get("/RightEyeY") == pytest.approx([Y], abs=0.03))


INLET = """
import json, sys, pylsl
[found] = pylsl.resolve_byprop("name", sys.argv[1], timeout=80)
inlet = pylsl.StreamInlet(found)
info = inlet.info()
rows = [inlet.pull_sample(timeout=80) for _ in range(20)]
ages_s = [pylsl.local_clock() - stamp for _, stamp in rows]
print(json.dumps([info.type(), info.get_channel_labels(), [row for row, _ in rows], ages_s]))
"""


def test_a_pylsl_inlet_reads_the_stream(command, urls, own_profile, person, tmp_path, monkeypatch):
    settings = tmp_path / "lsl_api.cfg"
    settings.write_text(
        f"[ports]\nIPv6 = disable\nMulticastPort = {free_udp_port()}\n"
        "[multicast]\nResolveScope = machine\nListenAddress = 127.0.0.1\nMachineAddresses = {127.0.0.1}\n"
    )
    monkeypatch.setenv("LSLAPICFG", str(settings))
    person.look(20, 15)
    command("--right", urls[1], "--profile", own_profile, "--no-page", "--lsl", "--lsl-name", tmp_path.name)
    inlet = subprocess.run([sys.executable, "-c", INLET, tmp_path.name], capture_output=True, check=True)
    kind, labels, rows, ages_s = json.loads(inlet.stdout)
    columns = dict(zip(labels, np.array(rows).T, strict=True))
    valid = columns["valid"] == 1

    assert kind == "Gaze"
    assert np.isfinite(rows).all()
    assert valid.any()
    assert columns["yaw_deg"][valid] == pytest.approx(20, abs=2)
    assert columns["right_pitch_deg"][valid] == pytest.approx(15, abs=2)
    assert (columns["expected_error_deg"][valid] > 0).all()
    assert (columns["left_frame"] == -1).all()
    assert 2 < columns["right_pupil_diameter_mm"].max() < 8
    assert (np.diff(columns["right_frame"][valid]) > 0).all()
    assert 0 < ages_s[-1] < ages_s[0] < PATIENCE_S
