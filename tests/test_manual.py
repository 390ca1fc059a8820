"""Every example in the manual runs, in the order of its page, on small simulated inputs and with small budgets.

An example that cannot be run fails. For a new input's name, add a stand-in to manual_inputs.py or
manual_people.py.
"""

import ast
import functools
import json
import re
import shlex
import signal
import socket
import tomllib
from importlib.metadata import metadata
from pathlib import Path
from typing import get_args

import manual_answers  # noqa: F401 (it registers its stand-ins)
import manual_inputs as inputs
import manual_people as people
import manual_webcam as webcam
import pytest
import typer

import gazeshift
from gazeshift.api.simulate import simulate
from gazeshift.cli import app
from gazeshift.samples import EyeSample, Reason, Sample
from gazeshift.sources.arrays import ArrayStream
from gazeshift.sources.cameras import naming
from gazeshift.sources.cameras.replay import Replay
from gazeshift.tables.batch_table import read_entries
from gazeshift.tables.blinks import Blink
from gazeshift.training.recipe import Recipe, load_recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
TABLE = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)
# These need ResNets or Swin-T, so in a table only their options are checked. Other tests run their like.
TOO_LONG = re.compile(r"gazeshift (compare (Columbia|MPIIGaze)|wild import|.* --fine-tune) ")
OUTPUT_OPTIONS = ("--out", "--report", "--overlay", "--blinks")


@pytest.fixture
def small(monkeypatch, tmp_path):
    """Cut every budget, play simulated eyes in place of cameras, and keep all traffic on this test's own ports."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GAZESHIFT_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def override(name, changes, home=gazeshift):
        """`changes` takes the call's options, and returns those to replace."""
        real = getattr(home, name)
        monkeypatch.setattr(home, name, lambda *given, **options: real(*given, **options | changes(options)))

    def replayed(name, mode, colour):
        stream = ArrayStream(inputs.eyes()["right" if name == "1" else "left"], 30)
        return functools.partial(Replay([stream], loop=True).play, stream)

    def briefly(options):
        assert not options.get("lsl"), "LSL would announce itself to the network"
        osc = [one] if isinstance(one := options.get("osc", ()), str) else one
        osc = [f"{one.partition('@')[0]}@127.0.0.1:{receiver.getsockname()[1]}" for one in osc]
        return {"seconds": 0.3, "host": "127.0.0.1", "port": 0, "osc_listen": 0, "osc": osc}

    monkeypatch.setattr(naming, "UsbLink", replayed)
    monkeypatch.setattr(Recipe, "with_length", shrunk)
    monkeypatch.setattr("gazeshift.training.run.encoder_graph", converted_once())
    monkeypatch.setattr("gazeshift.api.demo.simulate", lambda out, **_: inputs.copy(inputs.OLD / "recording", out))
    monkeypatch.setattr(gazeshift, "simulate", simulate_little)
    override("live", briefly)
    override("track", lambda _: {"jobs": 1})
    override("benchmark", lambda _: {"k": [8], "splits": 1})
    override("compare", lambda _: {"k": [8], "splits": 1, "seeds": 1})
    people.use_stand_ins(monkeypatch)
    budget = {"size": "small", "init": "none", "steps": 1, "epochs": None, "minutes": None, "batch_size": 2}
    for name in ("train", "self_train", "pseudo_label", "benchmark"):
        changes = {"heads": "annotated"} | (budget if "train" in name else {})
        override(name, lambda _, changes=changes: changes, gazeshift.wild)
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        yield


def shrunk(recipe, *lengths):
    recipe = recipe.overridden(steps=1, batch_size=12, simulated_people=2)
    narrow = {"input_wh": (32, 32), "gaze_channels": (8, 8), "gaze_repeats": 1, "appearance_channels": (8,)}
    return recipe if recipe.has_keypoints else recipe.overridden(**narrow, appearance_repeats=1, token_size=16)


@functools.cache
def converted_once():
    """Converting to ONNX takes seconds, so networks of one shape share the first one's graph. No score is checked."""
    from gazeshift.training.onnx_export import encoder_graph

    graphs = {}

    def convert(encoder, *given, **options):
        if (key := repr((encoder, given, options))) not in graphs:
            graphs[key] = encoder_graph(encoder, *given, **options)
        return graphs[key]

    return convert


def simulate_little(out, *, layout="recording", **options):
    if Path(out).is_absolute():  # It is making a stand-in.
        return simulate(out, layout=layout, **options)
    if layout == "recording":
        return simulate(out, **options | {"seconds": 10, "people": 1})
    return inputs.copy(inputs.dataset(layout), Path(out))


def provide(page, words):
    for before, word in zip(["", *words], words, strict=False):
        name = word.partition("@")[0].rstrip("/")
        if inputs.maker_of(page.name, name) and before not in OUTPUT_OPTIONS and not Path(name).exists():
            inputs.provide(page.name, name)


def commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        for command in line.split(" && "):
            # What the manual puts in brackets is optional.
            if words := shlex.split(re.sub(r"\[(--[^]]*)]", r"\1", command), comments=True):
                yield words


def check_command(words):
    """Check what can be checked without running, and say whether the command is known."""
    match words:
        case ["gazeshift", *arguments]:
            command = typer.main.get_command(app)
            while arguments and hasattr(command, "commands") and arguments[0][0] != "-":
                command = command.commands[arguments.pop(0)]
            known = {"--help", *(name for one in command.params for name in one.opts + one.secondary_opts)}
            assert options_in(arguments) <= known
        case ["torchrun" | "accelerate" | "python", *arguments] if "gazeshift" in arguments:
            return check_command(arguments[arguments.index("gazeshift") :])
        case ["pip", "install", *packages]:
            extras = {extra for some in re.findall(r"\[(.*?)]", " ".join(packages)) for extra in some.split(",")}
            assert extras <= known_extras()
        case ["pyinstaller", recipe]:
            assert (ROOT / recipe).exists()
        case ["python", "-m", "pytest", *arguments] | ["pytest", *arguments]:
            assert all((ROOT / one).exists() for one in arguments if one.startswith("tests"))
        case ["python", script, *arguments] if script.startswith("benchmarks/"):
            source = (ROOT / script).read_text(encoding="utf-8")
            for sibling in re.findall(r"^from (\w+) import .*\badd_options\b", source, re.MULTILINE):
                source += (ROOT / script).with_stem(sibling).read_text(encoding="utf-8")
            assert options_in(arguments) <= {*strings_in(source)}
        case _:
            return False
    return True


def known_extras():
    if (project := ROOT / "pyproject.toml").exists():  # An editable install's metadata may be older.
        return tomllib.loads(project.read_text(encoding="utf-8"))["project"]["optional-dependencies"].keys()
    return {*metadata("gazeshift").get_all("Provides-Extra")}


def options_in(arguments):
    return {word.partition("=")[0] for word in arguments if word.startswith("--")}


def strings_in(code):
    constants = (node.value for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def run_shell(page, script):
    for words in commands(script):
        print("$", *words)
        assert check_command(words), f"the test does not know how to run {words[0]}"
        if words[0] == "gazeshift":
            provide(page, words)
            if "--recentre" in words:  # Its output is its input too.
                provide(page, words[-1:])
            assert not app(words[1:], standalone_mode=False)
            assert all(Path(words[at + 1]).exists() for at, word in enumerate(words) if word in OUTPUT_OPTIONS)


@each_page
def test_the_examples_of_a_page_run(page, small, request):
    webcam.prepare(page, request)
    names = {"__name__": "__main__"}
    for language, text in FENCED.findall(page.read_text(encoding="utf-8")):
        (saved := Path(f"example.{language}")).write_text(text, encoding="utf-8")
        match language:
            case "sh":
                run_shell(page, text)
            case "powershell":
                assert all(check_command(words) for words in commands(text.replace("; ", "\n")))
            case "python" if "psychopy" in text:
                pass  # It needs a screen, so test_experiment_psychopy.py runs it.
            case "r":
                pass  # test_r_recipe.py runs it.
            case "python":
                provide(page, strings_in(text))
                exec(compile(text, page.name, "exec"), names)
            case "toml":
                assert load_recipe(saved) if "base" in tomllib.loads(text) else text
            case "csv" if text.startswith("recording,"):
                assert read_entries(saved, for_bids=True)
            case "json":
                assert json.loads(text)
            case _:
                assert language in ("text", "csv"), f"the test does not know how to run:\n{text}"


@each_page
def test_the_commands_in_a_pages_tables_run(page, small, tmp_path, monkeypatch):
    for number, table in enumerate(TABLE.findall(page.read_text(encoding="utf-8"))):
        (folder := tmp_path / str(number)).mkdir()
        monkeypatch.chdir(folder)
        for command in re.findall(r"\| `(gazeshift [^`]+)` (?=\|)", table):
            if not TOO_LONG.match(command):
                run_shell(page, command)


@each_page
def test_the_commands_in_a_pages_text_have_only_real_options(page):
    text = FENCED.sub("", page.read_text(encoding="utf-8"))
    for span in re.findall(r"`((?:gazeshift|pip install|pytest|python|torchrun|accelerate launch) [^`]+)`", text):
        for words in commands(span.replace("\n", " ")):
            assert check_command(words), span


@each_page
def test_the_links_of_a_page_lead_somewhere(page):
    for name, anchor in re.findall(r"]\(([\w/.-]+\.md|)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        headings = re.findall(
            r"^#+ (.*)", (page.parent / (name or page.name)).read_text(encoding="utf-8"), re.MULTILINE
        )
        assert anchor in ["", *(re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings)], name


def test_the_pictures_that_pages_show_are_those_in_the_folder_and_are_small():
    shown = {
        (page.parent / name).resolve()
        for page in PAGES
        for name in re.findall(r'(?:!\[[^]]*]\(|<img src=")([^)"]+)', page.read_text(encoding="utf-8"))
    }

    assert shown == {picture.resolve() for picture in ROOT.glob("docs/images/*")}
    assert all(picture.stat().st_size < 200_000 for picture in shown)


def test_the_formats_page_explains_every_column_and_reason():
    explained = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`", (ROOT / "docs/formats.md").read_text("utf-8")))))

    assert {*Sample._fields, *EyeSample._fields, *Blink._fields, *get_args(Reason)} - explained == {"eyes"}
