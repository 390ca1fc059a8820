"""The public datasets' layouts, filled with copies of one picture. They serve to time the readers, and no more."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

import cv2
import numpy as np
from scipy.io import savemat
from videos import write_h264

from gazeshift.datasets import columbia, mpiigaze, vrgaze

Layout = Callable[[Path, int], Path | None]  # Writes so many pictures into a folder, and may name a file to open.


def _picture(size_wh: tuple[int, int]) -> np.ndarray:
    """Smooth shapes with a little grain compress about as a photograph does."""
    rng = np.random.default_rng(0)
    shapes = cv2.resize(rng.uniform(30, 220, (24, 32)), size_wh)
    return (shapes + rng.normal(0, 2, shapes.shape)).astype(np.uint8)


def _pictures(root: Path, names: Iterable[str], size_wh: tuple[int, int], *, colour: bool = True) -> None:
    first, *others = (root / name for name in names)
    for folder in {path.parent for path in (first, *others)}:
        folder.mkdir(parents=True, exist_ok=True)
    image = _picture(size_wh)
    cv2.imencode(first.suffix, np.dstack([image, image[::-1], image]) if colour else image)[1].tofile(first)
    for number, path in enumerate(others):
        if number % 1000 == 999:  # Some file systems allow few links to one file.
            first = shutil.copy(first, path)
        else:
            path.hardlink_to(first)


def _lines(path: Path, *parts: str | Iterable[str]) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for part in parts for line in ([part] if isinstance(part, str) else part)))
    return path


def _vrgaze(root: Path, count: int) -> None:
    pairs = [(f"P0000_{n:06d}_L.jpg", f"P0000_{n:06d}_R_flipped.jpg") for n in range(count // 2)]
    _pictures(root / "val", (name for pair in pairs for name in pair), (400, 400), colour=False)
    rows = (f"{left},{right},{n % 20},0" for n, (left, right) in enumerate(pairs))
    _lines(root / vrgaze.TEST_TABLE, ",".join(("image_l", "image_r", *vrgaze.ANGLES)), rows)


def _openeds(root: Path, count: int) -> None:
    names = (f"validation/sequences/{n // 50:04d}/{n % 50:03d}.png" for n in range(count))
    _pictures(root, names, (640, 400), colour=False)
    for sequence in range(count // 50):
        _lines(root / f"validation/labels/{sequence:04d}.txt", (f"{n:03d},{n / 200},0,1" for n in range(50)))


def _nvgaze(root: Path, count: int) -> None:
    _pictures(root, (f"01/{n:06d}.jpg" for n in range(count)), (640, 480), colour=False)
    _lines(root / "01.csv", "imagefile,eye,gaze_x,gaze_y", (f"{n:06d}.jpg,{'LR'[n % 2]},0.1,0" for n in range(count)))


def _mpiigaze(root: Path, count: int) -> None:
    each = count // 20
    eye = {"image": np.stack([_picture((60, 36))] * each), "pose": np.zeros((each, 3)), "gaze": [[0, 0, -1.0]] * each}
    files = np.array([[f"{n:04d}.jpg"] for n in range(each)], object)
    (root / mpiigaze.DAYS / "p00").mkdir(parents=True)
    for day in range(10):
        content = {"filenames": files, "data": {"left": eye, "right": eye}}
        savemat(root / mpiigaze.DAYS / f"p00/day{day:02d}.mat", content, do_compression=True)


def _columbia(root: Path, count: int) -> None:
    stems = [f"{n // 20:04d}_2m_0P_0V_{n % 20}H" for n in range(count // 2)]
    _pictures(root, (f"{stem[:4]}/{stem}.jpg" for stem in stems), (5184, 3456))
    columns = [f"{side}_eye_{end}_{axis}" for side in ("left", "right") for end in ("in", "out") for axis in "xy"]
    rows = (f"{stem},2800,1700,3100,1700,2400,1700,2100,1700" for stem in stems)
    _lines(root / columbia.CORNERS, ",".join(["image", *columns]), rows)


def _gaze360(root: Path, count: int) -> None:
    _pictures(root, (f"imgs/rec_000/head/000000/{n:06d}.jpg" for n in range(count)), (200, 200))
    zeros, frames = np.zeros((1, count), int), np.arange(count)[None]
    fields = {"recording": zeros, "person_identity": zeros, "frame": frames, "split": zeros + 2, "ts": frames / 8}
    names = {"recordings": [["rec_000"]], "splits": [["train", "val", "test", "unused"]]}
    labels = {"gaze_dir": [[0, 0, -1.0]] * count, "person_face_bbox": np.full((count, 4), 0.2)}
    savemat(root / "metadata.mat", fields | labels | {key: np.array(one, object) for key, one in names.items()})


def _gfie(root: Path, count: int) -> None:
    _pictures(root, (f"rgb/test/scene1/{n:04d}.jpg" for n in range(count)), (1920, 1080))
    header = "gaze_X,gaze_Y,gaze_Z,frame_id,scene_id,h_x_min,h_y_min,h_x_max,h_y_max,eye_u,eye_v,eye_X,eye_Y,eye_Z"
    _lines(root / "test_annotation.txt", header, (f"1,0,0,{n},1,100,100,300,300,200,200,1,0,1" for n in range(count)))


def _mpsgaze(root: Path, count: int) -> None:
    _pictures(root, (f"val/images/0/{n}.jpg" for n in range(count)), (1024, 768))
    face = "200 100 80 100 " + "0.5 " * 6 + "-0.2 0.4 0.05 -0.1 0.0"
    _lines(root / "val/label.txt", (f"# 0/{n}.jpg\n{face}" for n in range(count)))


def _eyediap(root: Path, count: int) -> None:
    folder, lens = root / "Data/1_A_CS_S", "[intrinsics]\n500;0;320\n0;500;240\n0;0;1"
    _lines(
        folder / "rgb_vga_calibration.txt", "[resolution]\n640;480", lens, "[R]\n1;0;0\n0;-1;0\n0;0;-1\n[T]\n0\n0\n1"
    )
    _lines(folder / "eye_tracking.txt", "frame", (f"{n};{'1;' * 12}0.03;0;0.5;-0.03;0;0.5" for n in range(count)))
    _lines(folder / "screen_coordinates.txt", "frame", (f"{n};640;400;0;0.5;0" for n in range(count)))
    image = _picture((640, 480))
    write_h264(folder / "rgb_vga.mov", (np.roll(image, n, axis=1) for n in range(count)), (640, 480))


def _mpiifacegaze(root: Path, count: int) -> None:
    _pictures(root, (f"p00/day01/{n:04d}.jpg" for n in range(count)), (1280, 720))
    marks = "720 450 500 300 560 300 640 300 700 300 540 450 660 450 -0.1 0.05 0.0 0 20 550 0 0 500 0 100 0 left"
    _lines(root / "p00/p00.txt", (f"day01/{n:04d}.jpg {marks}" for n in range(count)))


def _gazefollow(root: Path, count: int) -> None:
    _pictures(root, (f"test2/0/{n}.jpg" for n in range(count)), (640, 480))
    rows = (f"test2/0/{n}.jpg,{n},0,0,1,1,0.3,0.3,0.7,0.{k},150,100,250,200,a" for n in range(count) for k in range(10))
    _lines(root / "test_annotations_release.txt", rows)


def _video_attention_target(root: Path, count: int) -> None:
    _pictures(root, (f"images/show/clip/{n:08d}.jpg" for n in range(count)), (1280, 720))
    _lines(root / "annotations/test/show/clip/s00.txt", (f"{n:08d}.jpg,100,100,300,300,900,400" for n in range(count)))


def _head_table(root: Path, count: int) -> Path:
    _pictures(root, (f"{n}.jpg" for n in range(count)), (640, 480))
    rows = (f"{n}.jpg,100,100,300,300,5,0" for n in range(count))
    return _lines(root / "heads.csv", "image,x1,y1,x2,y2,yaw_deg,pitch_deg", rows)


# Each with the number of pictures in its small input.
EYE_LAYOUTS: dict[str, tuple[Layout, int]] = {
    "vrgaze": (_vrgaze, 400),
    "openeds": (_openeds, 100),
    "nvgaze": (_nvgaze, 200),
    "mpiigaze": (_mpiigaze, 4000),
    "columbia": (_columbia, 8),
}
HEAD_LAYOUTS: dict[str, tuple[Layout, int]] = {
    "gaze360": (_gaze360, 500),
    "gfie": (_gfie, 20),
    "mpsgaze": (_mpsgaze, 50),
    "eyediap": (_eyediap, 50),
    "mpiifacegaze": (_mpiifacegaze, 50),
    "gazefollow": (_gazefollow, 100),
    "videoattentiontarget": (_video_attention_target, 50),
    "head-table": (_head_table, 100),
}
