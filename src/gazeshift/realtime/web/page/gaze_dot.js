// A dot that follows the gaze across the whole screen.

import { ask } from "./link.js";

const SMOOTHING_S = 0.12;
const LEAST_SIZE_DEG = 1;

/** Its radius is the expected error, and it fades while there is no gaze. It runs until `step` throws. */
export async function showGazeDot(display, step) {
  display.say("The ring follows your gaze. Esc or a click ends it.");
  let placeDeg = [0, 0];
  let sizeDeg = LEAST_SIZE_DEG;
  let lastMs = performance.now();
  for (;;) {
    const sample = await step(ask("sample"));
    const share = 1 - Math.exp((lastMs - performance.now()) / 1000 / SMOOTHING_S);
    lastMs = performance.now();
    if (sample?.valid) {
      placeDeg = [sample.yaw_deg, sample.pitch_deg].map((angle, axis) => placeDeg[axis] + share * (angle - placeDeg[axis]));
      sizeDeg = Math.max(2 * sample.expected_error_deg, LEAST_SIZE_DEG);
    }
    await step(display.draw(placeDeg, sizeDeg, sample?.valid ? "gaze" : "gaze lost"));
  }
}
