"""Make the manual's pictures, but for the live page's, which its browser test takes."""

import argparse
import base64
import io
import re
from itertools import islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

import gazeshift
from gazeshift.simulator.behaviour import GRID_DEG
from gazeshift.simulator.kinds import KINDS
from gazeshift.simulator.render import EyeState
from gazeshift.simulator.wearer import Wearer

_IMAGES = Path(__file__).with_name("images")


def save_frame(video: Path, frame: int, name: str) -> None:
    with av.open(video) as container:
        next(islice(container.decode(video=0), frame, None)).to_image().save(_IMAGES / name, quality=85)


def save_first_figure(report: Path, name: str) -> None:
    encoded = re.findall(r'class="figure" src="data:image/png;base64,([^"]+)', report.read_text(encoding="utf-8"))[0]
    figure = Image.open(io.BytesIO(base64.b64decode(encoded)))
    figure.convert("RGB").quantize(64, Image.Quantize.FASTOCTREE).save(_IMAGES / name, optimize=True)


def save_wearers(name: str) -> None:
    wearers = [Wearer(seed, kind=kind) for seed, kind in enumerate(KINDS)]
    eyes = [wearer.eyes["left"].render(EyeState(*GRID_DEG[number] / 2)).image for number, wearer in enumerate(wearers)]
    Image.fromarray(np.block([eyes[:3], eyes[3:6], eyes[6:]])).save(_IMAGES / name, quality=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path, help="A folder that `gazeshift demo --minutes 0` wrote.")
    parser.add_argument("clip", type=Path, help="head-pose-face-detection-female-and-male.mp4 of the samples.")
    options = parser.parse_args()
    save_frame(options.demo / "overlay.mp4", 505, "overlay.jpg")
    save_first_figure(options.demo / "report.html", "report.png")
    save_wearers("simulated.jpg")
    gazeshift.wild.predict(options.clip, options.demo / "people.csv", overlay=options.demo / "people.mp4")
    save_frame(options.demo / "people.mp4", 20, "people.jpg")


if __name__ == "__main__":
    main()
