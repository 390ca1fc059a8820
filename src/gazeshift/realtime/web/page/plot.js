// The gaze as a dot, over the last check's error at each target.

import { $, isNews, setText } from "./dom.js";

const REASONS = {
  no_face: "No face is followed.",
  blink: "The eyes are shut.",
  no_eye: "No eye is in view.",
  frozen: "The picture has frozen.",
  misfit: "The profile does not fit.",
  disagree: "The eyes disagree.",
};

function shape(kind, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", kind);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

function marks({ target_deg: [yaw, pitch], gaze_deg, error_deg }) {
  return [
    shape("circle", { cx: yaw, cy: -pitch, r: 0.6 }),
    shape("text", { x: yaw, y: -pitch - 1.3 }, gaze_deg ? `${error_deg.toFixed(1)}°` : "not seen"),
    ...(gaze_deg ? [shape("line", { x1: yaw, y1: -pitch, x2: gaze_deg[0], y2: -gaze_deg[1] })] : []),
  ];
}

function checkText({ targets, mean_deg }) {
  const errors = targets.flatMap((target) => target.error_deg ?? []);
  const unseen = targets.length - errors.length;
  const text = `Check: ${mean_deg.toFixed(2)}° on average, ${Math.max(...errors).toFixed(2)}° at worst.`;
  return unseen ? `${text} There was no gaze at ${unseen} of ${targets.length} targets.` : text;
}

function gazeText(sample, profile, face) {
  if (!sample || !Object.keys(sample.eyes).length) return "No frames.";
  if (!profile.gives_gaze && !face) return "Calibrate to get gaze.";
  if (!sample.valid) return REASONS[sample.reason] ?? "No pupil in view.";
  const { yaw_deg, pitch_deg, confidence } = sample;
  const trust = profile.gives_gaze ? `confidence ${confidence.toFixed(2)}` : "rough until you calibrate";
  return `Yaw ${yaw_deg.toFixed(1)}°, pitch ${pitch_deg.toFixed(1)}°, ${trust}`;
}

export function showGaze({ sample, profile, check, delay_ms, face }) {
  setText($("#delay"), delay_ms === null ? "" : `delay ${delay_ms.toFixed(1)} ms`);
  const dot = $("#gaze-dot");
  dot.setAttribute("visibility", sample?.valid ? "visible" : "hidden");
  if (sample?.valid) dot.setAttribute("transform", `translate(${sample.yaw_deg} ${-sample.pitch_deg})`);
  setText($("#gaze-text"), gazeText(sample, profile, face));
  if (isNews($("#check-marks"), check)) {
    $("#check-marks").replaceChildren(...(check?.targets.flatMap(marks) ?? []));
    setText($("#check-text"), check ? checkText(check) : "");
  }
}
