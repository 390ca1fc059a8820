// Lead the wearer through a calibration, a check, a recentre or the gaze dot, on whichever display is chosen.

import { openBeeps, openSpeech } from "./cues.js";
import { sleep } from "./dom.js";
import { showGazeDot } from "./gaze_dot.js";
import { openHeadset } from "./headset.js";
import { ask } from "./link.js";
import { openScreen } from "./screen.js";

const LEAD_IN_S = 1.5;
const PROMPT_S = 2.5;
const SETTLE_S = 0.7;
const CANCELLED = new Error("Cancelled. Nothing has changed.");

let cancelRunning = null;

export const isRunning = () => cancelRunning !== null;
export const cancel = () => cancelRunning?.();

function openDisplay({ display, screen }) {
  if (display === "headset") return openHeadset(cancel);
  if (display === "speech") return openSpeech();
  if (display === "beeps") return openBeeps();
  return openScreen(screen, cancel);
}

async function follow(display, { path_deg: path, path_step_s: stepS, is_path_a_target }, step) {
  const startMs = performance.now();
  for (let at = 0; at < path.length - 1; at = (performance.now() - startMs) / 1000 / stepS) {
    const [from, to] = path.slice(Math.floor(at));
    const place = from.map((angle, axis) => angle + (at % 1) * (to[axis] - angle));
    await step(display.show(place));
    if (is_path_a_target) ask("glide", { target_deg: place }).catch(() => {}); // What went wrong comes with the result.
  }
}

async function showTargets(display, { profile, pattern, display: kind }, step) {
  const geometry = { reach_deg: display.reachDeg, distance_m: display.distanceM, screen: display.screen };
  const sequence = await step(ask("begin", { profile, pattern, display: kind, ...geometry }));
  if (!sequence.cues.length) {
    const head = sequence.prompts.length ? "Sit as you usually do" : "Hold your head still";
    display.say?.(`${head} and follow the dot with your eyes. Esc cancels.`);
    await step(display.show(sequence.targets_deg[0]));
  }
  await step(sleep(display.leadInS ?? LEAD_IN_S));
  display.say?.("");
  for (const [index, place] of sequence.targets_deg.entries()) {
    await step(display.show(place, sequence.cues[index]));
    if (sequence.prompts[index]) {
      display.say(`${sequence.prompts[index]}. Stay so, and look at the dot.`);
      await step(sleep(PROMPT_S));
      display.say("");
    }
    await step(ask("dwell", { index }));
  }
  await follow(display, sequence, step);
}

async function showCentre(display, step) {
  display.say?.("");
  await step(display.show([0, 0], "ahead"));
  await step(sleep(display.leadInS ?? SETTLE_S));
  cancelRunning = () => {}; // The tracker takes its one second whatever happens here.
  await ask("recentre");
}

/** Open the task's display for `act(display, step)`, and then run `conclude(step)`. A cancel ends any `step` at once. */
async function onDisplay(task, act, conclude = () => {}) {
  const cancelled = new Promise((_, reject) => (cancelRunning = () => reject(CANCELLED)));
  cancelled.catch(() => {});
  const step = (promise) => Promise.race([cancelled, promise]);
  try {
    const display = await openDisplay(task);
    let isDone = false;
    try {
      await act(display, step);
      isDone = true;
    } finally {
      await display.close(isDone);
    }
    await conclude(step);
  } catch (error) {
    await ask("cancel");
    throw error;
  } finally {
    cancelRunning = null;
  }
}

/** `task.pattern` is a calibration's, "check", "recentre" or "gaze". */
export async function perform(task) {
  if (task.pattern === "recentre") return onDisplay(task, showCentre);
  if (task.pattern !== "gaze") return onDisplay(task, (display, step) => showTargets(display, task, step), (step) => step(ask("finish")));
  await onDisplay(task, showGazeDot).catch((error) => {
    if (error !== CANCELLED) throw error;
  });
}
