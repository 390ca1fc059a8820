"""The manual's recipe for R, on tables that the commands wrote."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from device_folders import numbers, read_rows

import gazeshift

PAGE = Path(__file__).parents[2] / "docs" / "answers.md"
pytestmark = pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")


def test_r_reads_gaze_and_dwell_and_names_stay_text(frames, left_profile, tmp_path):
    gaze = tmp_path / "results" / "p2.csv"
    gazeshift.track(frames["left"][:100], left_profile, gaze, fps=30)
    fixations, areas = tmp_path / "007.fixations.csv", tmp_path / "areas.csv"
    fixations.write_text("start_s,end_s,x_px,y_px\n0,0.5,10,10\n1,1.25,110,10\n")
    areas.write_text("area,left,top,width,height\n01,0,0,50,50\n1.0,100,0,50,50\n")
    gazeshift.areas(fixations, areas, out=tmp_path / "dwell.csv")
    [recipe] = re.findall(r"```r\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "recipe.R").write_text(recipe)

    printed = subprocess.run(["Rscript", "recipe.R"], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    _, mean_deg, *table = printed.split()
    valid = [row for row in read_rows(gaze) if row["valid"] == "1"]
    assert float(mean_deg) == pytest.approx(numbers(valid, "yaw_deg").mean(), abs=1e-4)
    assert table == ["area", "recording", "01", "1.0", "007", "0.50", "0.25"]
