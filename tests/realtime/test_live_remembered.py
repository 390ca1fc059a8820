"""What lasts from one run to the next: outputs, and a home folder that release 0.2.0 wrote."""

import json
import shutil
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import pytest
from fake_cameras import MjpegCamera
from live_driver import PATIENCE_S, OscReceiver, sees, until
from pythonosc.udp_client import SimpleUDPClient
from websockets.exceptions import ConnectionClosedOK, InvalidStatus
from websockets.sync.client import connect
from zeroconf import ServiceBrowser, Zeroconf

from gazeshift.realtime import oscquery
from gazeshift.realtime.osc_input import RECENTRE
from gazeshift.simulator.anatomy import Anatomy

OLD_HOME = Path(__file__).parents[1] / "fixtures" / "home-0.2.0"


def outputs(page):
    return {one["name"]: one for one in page.state()["outputs"]}


def switched_on(page):
    return {name: one["address"] for name, one in outputs(page).items() if one["is_on"] and name != "websocket"}


def test_only_what_the_page_switched_on_is_remembered_and_only_by_the_command(
    live, command, opened, urls, own_profile, receiver, home
):
    by_flag = opened(OscReceiver())
    running = live(*urls, profile=own_profile, osc=f"etvr@{by_flag.place}", smoothing_hz=7)
    page = running.page()
    page.ask("set_output", name="vrchat", on=True, address=receiver.place)
    page.ask("set_avatar", changes={"gain": 2})
    assert outputs(page)["etvr"]["is_for_this_run"]
    page.ask("set_output", name="etvr", on=False, address=by_flag.place)
    running.close()
    assert by_flag.place not in (home / "settings.json").read_text()

    running = live(profile=own_profile)
    assert (switched_on(running.page()), running.page().state()["avatar"]["gain"]) == ({}, 1)
    running.close()
    running = live(profile=own_profile, remember=True)
    assert switched_on(running.page()) == {"vrchat": receiver.place}
    assert running.page().state()["avatar"] == {"smoothing_hz": 1, "gain": 2, "lid_shut": 0.15, "lid_open": 1}
    running.close()

    receiver.drain()
    again = command("--no-page")
    until(lambda: again.said(f"as remembered from the page: OSC to vrchat at {receiver.place}"))
    until(receiver.latest)


def test_each_output_states_what_is_true_of_it(live, rig, own_profile, opened):
    running, receiver = live(rig[0].url, profile=own_profile), OscReceiver()
    page = running.page()

    def comes_to(name, state):
        until(lambda: outputs(page)[name]["state"] == state)

    page.ask("set_output", name="etvr", on=True, address=receiver.place)
    comes_to("etvr", "sending")
    comes_to("websocket", "nobody connected")
    with connect(outputs(page)["websocket"]["address"], proxy=None) as client:
        comes_to("websocket", "sending")
        page.ask("use_profile", name="file: own.profile")
        page.ask("new_profile", name="Bo")
        for name in ("etvr", "websocket"):
            comes_to(name, "lids only")
        page.ask("set_output", name="websocket", on=False, address="")
        with pytest.raises(ConnectionClosedOK):
            while client.recv(PATIENCE_S):
                pass
    with pytest.raises(InvalidStatus), connect(outputs(page)["websocket"]["address"], proxy=None):
        pass
    receiver.close()
    comes_to("etvr", "nobody connected")
    rig[0].fault = "silent"
    comes_to("etvr", "no frames")


def test_a_client_that_asks_as_vrchat_does_finds_the_port_that_recentres(live, urls, own_profile, opened, monkeypatch):
    monkeypatch.setattr(oscquery, "INTERFACES", ["127.0.0.1"])
    page = live(*urls, profile=own_profile).ready_page()
    page.ask("set_oscquery", on=True)
    [own_port], names = page.state()["osc_input"]["ports"], set()
    mdns = opened(Zeroconf(interfaces=["127.0.0.1"]))
    ServiceBrowser(mdns, "_oscjson._tcp.local.", [lambda name, **_: names.add(name)])
    name = until(lambda: next((one for one in [*names] if str(own_port) in one), None))
    service = until(lambda: mdns.get_service_info("_oscjson._tcp.local.", name))
    assert service.parsed_addresses() == ["127.0.0.1"]

    def get(path):
        connection = opened(HTTPConnection("127.0.0.1", service.port, timeout=PATIENCE_S))
        connection.request("GET", path)
        return json.load(connection.getresponse())

    host, avatar = get("/?HOST_INFO"), get("/")["CONTENTS"]["avatar"]
    assert (host["OSC_IP"], host["OSC_PORT"], host["OSC_TRANSPORT"]) == ("127.0.0.1", own_port, "UDP")
    assert avatar["CONTENTS"]["parameters"]["CONTENTS"]["etvr_recenter"] == get(RECENTRE)
    opened(SimpleUDPClient("127.0.0.1", host["OSC_PORT"])).send_message(RECENTRE, True)
    assert until(lambda: page.state()["change"])["action"] == "Recentred"
    page.ask("set_oscquery", on=False)
    assert page.state()["osc_input"] == {"oscquery": False, "ports": []}


def test_a_home_that_0_2_0_wrote_opens_whole(live, person, opened, home, monkeypatch):
    monkeypatch.setattr(Anatomy, "centre_mm", lambda *_: np.zeros(3))  # That release's eye turned about its centre.
    shutil.copytree(OLD_HOME, home)
    settings = (home / "settings.json").read_text().replace("/tmp/home", home.as_posix())  # Where it was written.
    for eye, url in json.loads(settings)["cameras"].items():
        settings = settings.replace(url, opened(MjpegCamera(person.sees(eye))).url)
    (home / "settings.json").write_text(settings, encoding="utf-8")
    running = live(remember=True)
    page = running.ready_page()
    sees(running, person, 10, -8)
    state = page.state()
    [profile], [recording], [model] = state["profiles"], state["recordings"], state["models"]

    assert (profile["name"], profile["model"], state["profile"]["next_model"]) == ("Ann", model["name"], model["name"])
    assert state["screen"] == {"diagonal_in": 27, "distance_cm": 70}
    assert state["eyes"]["left"]["view"] == {"crop": [8, 4, 224, 170], "rotate_deg": 0, "mirror": True}
    assert state["eyes"]["right"]["view"]["rotate_deg"] == 10
    assert 1 < recording["seconds"] < 10
    assert recording["bytes"] == sum(path.stat().st_size for path in OLD_HOME.glob("recordings/*/*"))

    page.ask("refit")  # 0.2.0 kept no pictures of its recentre, so that must not be dropped unasked.
    assert "cannot take over the last recentre" in page.state()["profiles"][0]["candidate"]["drawbacks"][-1]
    assert (home / "profiles" / "Ann.profile").read_bytes() == (OLD_HOME / "profiles" / "Ann.profile").read_bytes()
