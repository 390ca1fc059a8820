"""Stand-ins for the webcam page. They need a real face and the published networks, so without those it is skipped."""

import re

import manual_inputs as inputs
import painted_sitting as sitting
from manual_inputs import makes

from gazeshift.outputs.video import video_writer

_FACE_COMMAND = re.compile(r"^gazeshift .*--face\b", re.MULTILINE)
_samples = []


def prepare(page, request):
    if _FACE_COMMAND.search(page.read_text(encoding="utf-8")):  # It would download the networks.
        request.getfixturevalue("published_models")
    if page.name == "webcam.md":
        _samples.append(request.getfixturevalue("sample_data"))


@makes("webcam.md:dots.mp4", "webcam.md:reading.mp4")
def face_video(path):
    images = sitting.pictures(_samples[0], sitting.NINE_PX + sitting.OTHERS_PX)
    with video_writer(path, images.shape[2:0:-1], 30) as write:
        for frame, image in enumerate(images):
            write(image, frame / 30)


@makes("webcam.md:dots.csv")
def dots(path):
    inputs.write_table(path, [{"frame": n, "x_px": x, "y_px": y} for n, (x, y) in enumerate(sitting.NINE_PX)])


@makes("webcam.md:other-dots.csv")
def other_dots(path):
    points = enumerate(sitting.OTHERS_PX, start=len(sitting.NINE_PX))
    inputs.write_table(path, [{"frame": n, "x_px": x, "y_px": y} for n, (x, y) in points])
