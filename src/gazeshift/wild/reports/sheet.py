"""Several models' gaze on the same heads, as in Figure S6."""

from collections.abc import Mapping

import numpy as np

from gazeshift.wild.axes import degrees_between
from gazeshift.wild.datasets.index import STILL, Heads
from gazeshift.wild.datasets.pictures import Pictures
from gazeshift.wild.gat.crops import crop_head
from gazeshift.wild.prediction.head_boxes import centres, sides
from gazeshift.wild.prediction.overlay import MODEL_COLOURS, draw_head, draw_label
from gazeshift.wild.reports.scores import errors_deg, true_gaze

LINE_PX = 18
LABEL_COLOUR = (0, 150, 0)
_COLUMNS, _ROWS, _TILE_PX = 4, 3, 280
_TILE_HEADS = 2.0
_APART_S = 1.0  # Or one moment would fill the sheet.


def draw_sheet(heads: Heads, gazes: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return an RGB picture of the heads on which the first two models differ most or, with one model, its worst."""
    names, predicted = list(gazes)[: len(MODEL_COLOURS)], list(gazes.values())[: len(MODEL_COLOURS)]
    errors, truth = [errors_deg(heads, gaze) for gaze in predicted], true_gaze(heads)
    interest_deg = degrees_between(*predicted[:2]) if len(names) > 1 else errors[0]
    rows, colours = distinct_rows(heads, np.argsort(-interest_deg), _COLUMNS * _ROWS), (LABEL_COLOUR, *MODEL_COLOURS)
    tiles = np.full((-(-len(rows) // _COLUMNS) * _COLUMNS, _TILE_PX, _TILE_PX, 3), 255, np.uint8)

    for row, (picture, box) in head_tiles(heads, np.array(rows), _TILE_PX).items():
        tile = tiles[rows.index(row)]
        tile[:] = picture
        draw_head(tile, box, [gaze[row] for gaze in (truth, *predicted)], colours=colours)
        labels = ["label", *(f"{name[-24:]}: {error[row]:.1f} deg" for name, error in zip(names, errors, strict=True))]
        for line, (label, colour) in enumerate(zip(labels, colours, strict=False), start=1):
            draw_label(tile, label, (0, line * LINE_PX), colour)
    return np.vstack([np.hstack(list(line)) for line in np.split(tiles, len(tiles) // _COLUMNS)])


def head_tiles(heads: Heads, rows: np.ndarray, side_px: int) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """Return a square around each head that can be read, and the head's box within it."""
    pictures, tiles = Pictures(heads), {}
    for own, image in pictures.visit(rows, lambda _, image: image):
        for row in own.tolist():
            if (box := pictures.box(row, image)) is not None:
                reach_px = sides(box) * _TILE_HEADS / 2
                view = np.r_[centres(box) - reach_px, centres(box) + reach_px]
                in_tile = (box - np.tile(view[:2], 2)) * side_px / (2 * reach_px)
                tiles[row] = crop_head(image, view, side_px, scale=0), in_tile
    return tiles


def distinct_rows(heads: Heads, order: np.ndarray, most: int) -> list[int]:
    """Return the first rows of `order`, passing over those that show a moment which is chosen already."""
    chosen: list[int] = []
    for row in order.tolist():
        is_near = (heads.tracks[chosen] == heads.tracks[row]) & (
            abs(heads.times_s[chosen] - heads.times_s[row]) < _APART_S
        )
        if heads.tracks[row] == STILL or not is_near.any():
            chosen.append(row)
        if len(chosen) == most:
            break
    return chosen
