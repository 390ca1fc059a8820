"""From a camera's frames to the network's inputs. Training, calibration and tracking share this one path."""

from collections.abc import Mapping

import numpy as np

from gazeshift.sources.framing import Framing, View, halved_sizes, resized
from gazeshift.sources.stream import Frame, is_blank


def prepare(image: np.ndarray, view: View, input_wh: tuple[int, int]) -> np.ndarray:
    """Return the uint8 network input for one eye's grey frame."""
    return resized(view.apply(image), input_wh)


def prepare_eyes(eyes: Mapping[str, Frame], framing: Framing, input_wh: tuple[int, int]) -> dict[str, np.ndarray]:
    """Return the input of each eye that shows."""
    return {eye: prepared for eye, (_, prepared) in views_and_inputs(eyes, framing, input_wh).items()}


def views_and_inputs(
    eyes: Mapping[str, Frame], framing: Framing, input_wh: tuple[int, int]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return each eye's view at full size, and its input. A damaged or blank frame, a camera's fault, is left out."""
    shown = {}
    for eye, (_, image) in eyes.items():
        if image is not None:
            view = framing.view(eye).apply(image)
            prepared = resized(view, input_wh)
            if not is_blank(prepared):
                shown[eye] = view, prepared
    return shown


def describe_preprocessing(eye: str, framing: Framing, frame_wh: tuple[int, int], input_wh: tuple[int, int]) -> str:
    """State in words what `prepare` does for one input of the graph."""
    view = framing.view(eye)
    steps = ["cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)"]
    if framing.side_by_side:
        steps.append(f"take the {'left' if (eye == 'left') != framing.swap else 'right'} half")
    if view.crop:
        steps.append("crop to x, y, width, height = {}, {}, {}, {}".format(*view.crop))
    if view.rotate_deg:
        same_size = " about the middle with cv2.warpAffine, keeping the size, BORDER_REPLICATE"
        steps.append(f"rotate {view.rotate_deg:g}° clockwise{same_size if view.rotate_deg % 90 else ''}")
    if view.mirror:
        steps.append("cv2.flip(image, 1)")
    steps += [f"cv2.resize(image, {size})" for size in (*halved_sizes(view.size_wh(frame_wh), input_wh), input_wh)]
    shape = f"uint8 of shape (frames, {input_wh[1]}, {input_wh[0]})"
    return f'Input "{eye}", {shape}, for an eye of {frame_wh[0]}x{frame_wh[1]} pixels: {"; then ".join(steps)}.'
