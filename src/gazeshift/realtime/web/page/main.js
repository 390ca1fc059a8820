// Keep the page showing the tracker's state. Each section renders it, and sends commands; none keeps a copy.

import { showCalibration } from "./calibration.js";
import { showCameras } from "./cameras.js";
import { $, setText, showList, sleep } from "./dom.js";
import { showEyes } from "./eyes.js";
import { showFace } from "./face.js";
import { ask } from "./link.js";
import { showOutputs } from "./outputs.js";
import { showGaze } from "./plot.js";
import { showProfiles } from "./profiles.js";
import { isRunning } from "./sequence.js";
import { showTraining } from "./training.js";

const REFRESH_S = 1 / 15;
const SLOW_REFRESH_S = 0.3;

function showMessages({ next_step, notices, home }) {
  setText($("#next-step"), next_step.text);
  $("#next-step").href = `#${next_step.section}`;
  setText($("#home"), `Profiles, recordings and models stay on this computer, in ${home}`);
  const items = notices.map((notice) => ({ ...notice, name: `${notice.unix_s} ${notice.text}` })).reverse();
  showList($("#notices"), items, "#notice-template", (row) => ({ unix_s, text, is_problem }) => {
    setText(row, `${new Date(1000 * unix_s).toLocaleTimeString()} ${text}`);
    row.classList.toggle("problem", is_problem);
  });
}

const SECTIONS = [showCameras, showEyes, showFace, showGaze, showCalibration, showProfiles, showOutputs, showTraining, showMessages];

for (;;) {
  try {
    const isWatched = !document.hidden && !isRunning();
    const state = await ask("state", { pictures: isWatched });
    for (const show of SECTIONS) show(state);
    $("main").inert = false;
    await sleep(isWatched ? REFRESH_S : SLOW_REFRESH_S);
  } catch (error) {
    $("main").inert = true;
    setText($("#next-step"), error.message);
    await sleep(1);
  }
}
