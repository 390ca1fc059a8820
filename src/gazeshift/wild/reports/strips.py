"""Image against video mode on single clips, as in Figures S4 and S5."""

import numpy as np

from gazeshift.wild.datasets.clips import clip_gaps, clip_rows, is_moving
from gazeshift.wild.datasets.index import Heads
from gazeshift.wild.datasets.predicting import Method, predict_clips
from gazeshift.wild.gat.model import CLIP_CENTRE, CLIP_FRAMES
from gazeshift.wild.prediction.overlay import draw_head, draw_label
from gazeshift.wild.reports.scores import errors_deg, true_gaze
from gazeshift.wild.reports.sheet import LABEL_COLOUR, LINE_PX, distinct_rows, head_tiles

_CLIPS, _TILE_PX = 3, 200
_IMAGE_COLOUR, _VIDEO_COLOUR = (255, 40, 40), (255, 0, 255)


def draw_strips(
    heads: Heads, rows: np.ndarray, image_gaze: np.ndarray, video: Method, video_gaze: np.ndarray
) -> dict[str, np.ndarray]:
    """Return RGB pictures of the clips where video mode "gains" most, and where it "loses" most, if there are any.

    Args:
        heads: The whole dataset, with the rows that only fill clips.
        rows: Those that were scored.
        image_gaze: Their gaze in image mode, shape (N, 3).
        video: The model in video mode.
        video_gaze: Their gaze in that mode, shape (N, 3).
    """
    scored = heads[rows]
    gains_deg = (errors_deg(scored, image_gaze) - errors_deg(scored, video_gaze)) * is_moving(clip_rows(heads)[rows])
    strips = {}
    for name, sizes_deg in (("gains", gains_deg), ("loses", -gains_deg)):
        order = np.argsort(-sizes_deg)[: np.count_nonzero(sizes_deg > 0)]
        if chosen := distinct_rows(scored, order, _CLIPS):
            strips[name] = _draw(heads, rows[chosen], image_gaze[chosen], video)
    return strips


def _draw(heads: Heads, rows: np.ndarray, image_gaze: np.ndarray, video: Method) -> np.ndarray:
    clips, gaps, truth = clip_rows(heads)[rows], clip_gaps(heads)[rows], true_gaze(heads)
    video_gaze, tiles = predict_clips(heads, rows, video), head_tiles(heads, np.unique(clips), _TILE_PX)
    image_deg, video_deg = (errors_deg(heads[rows], gaze) for gaze in (image_gaze, video_gaze[:, CLIP_CENTRE]))
    strips = np.zeros((len(rows), CLIP_FRAMES, _TILE_PX, _TILE_PX, 3), np.uint8)
    for (line, place), row in np.ndenumerate(clips):
        tile, is_centre = strips[line, place], place == CLIP_CENTRE
        if row in tiles and not (gaps[line, place] and video.model.settings.black_gaps):
            tile[:], box = tiles[row]
            gazes = [truth[row], video_gaze[line, place], *([image_gaze[line]] if is_centre else [])]
            draw_head(tile, box, gazes, colours=(LABEL_COLOUR, _VIDEO_COLOUR, _IMAGE_COLOUR))
        draw_label(tile, f"frame {place - CLIP_CENTRE}", (0, LINE_PX))
        if is_centre:
            draw_label(tile, f"image: {image_deg[line]:.1f} deg", (_TILE_PX, LINE_PX), _IMAGE_COLOUR)
            draw_label(tile, f"video: {video_deg[line]:.1f} deg", (_TILE_PX, 2 * LINE_PX), _VIDEO_COLOUR)
    return np.vstack([np.hstack(list(strip)) for strip in strips])
