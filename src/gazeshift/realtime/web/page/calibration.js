// The profile in use: calibrating, checking and recentring it, and what waits to change it.

import { $, attempt, isNews, on, setText, showError, showList, showValue } from "./dom.js";
import * as format from "./format.js";
import { hasHeadset } from "./headset.js";
import { ask, requests } from "./link.js";
import { cancel, isRunning, perform } from "./sequence.js";

const DIRECTIONS = "Keep your head still. Look two fists to the side, and one and a half up or down, at arm's length.";
const HINTS = {
  webcam: "Measure the screen's diagonal. Thirteen dots take about 35 s, and at the last four you are asked to move your head.",
  screen: "Face the middle of the screen from the distance given, and keep your head still.",
  headset: "The dot is fixed to your head. Follow it with your eyes.",
  speech: `You will hear: ahead, left, right, up, down. ${DIRECTIONS}`,
  beeps: `One beep is ahead, two are left, three are right; rising is up and falling is down. ${DIRECTIONS}`,
};
const buttons = $("#calibration-buttons");
const typedScreen = () => ({ diagonal_in: $("#diagonal").valueAsNumber, distance_cm: $("#distance").valueAsNumber || null });
let seatCm = null; // A webcam's, which takes the place of the typed distance.

async function start(pattern, chosenDisplay = $("#display").value) {
  const display = seatCm ? "screen" : chosenDisplay;
  const typedName = $("#new-profile input").value.trim();
  const profile = buttons.dataset.profile;
  if (typedName) throw new Error(`${typedName} is not a profile yet, and ${profile} is in use. Press Create, or clear that name.`);
  if (isRunning() || (display === "screen" && !$("#targets").reportValidity())) return;
  showError(buttons, null);
  await perform({ profile, pattern, display, screen: { ...typedScreen(), ...(seatCm && { distance_cm: seatCm }) } });
}

function profileText(profile) {
  if (profile.problem) return profile.problem;
  if (profile.error_deg === null) return "Not calibrated yet.";
  const kind = profile.error_is_expected ? "error" : "cross-validated error";
  const error = profile.is_approximate ? "approximate" : `${kind} ${format.error(profile)}`;
  return `Calibrated, ${error}. Model in use: ${format.model(profile)}.`;
}

function changeText({ name, action, old_deg, new_deg }) {
  if (action === "Recentred") return `Recentred ${name}.`;
  return `${action} ${name}. Error before: ${old_deg === null ? "none" : `${old_deg.toFixed(2)}°`}. Now: ${new_deg.toFixed(2)}°.`;
}

function setUpCandidate(row, name) {
  on($(".adopt", row), "click", () => ask("adopt", { name }));
  on($(".discard", row), "click", () => ask("discard", { name }));
  return (old) => {
    setText($("p", row), [`The new calibration of ${name} is not in use.`, ...old.candidate.drawbacks].join(" "));
    for (const [age, profile] of Object.entries({ old, new: old.candidate })) {
      setText($(`.${age}-error`, row), format.error(profile));
      setText($(`.${age}-model`, row), format.model(profile));
    }
  };
}

function showForm({ choices, screen, models, profile, face }) {
  const display = face ? "screen" : choices.display;
  seatCm = face?.seat_cm ?? null;
  showValue($("#display"), choices.display);
  showValue($("#pattern"), choices.pattern);
  showValue($("#diagonal"), screen?.diagonal_in ?? "");
  showValue($("#distance"), screen?.distance_cm ?? "");
  setText($("#display-hint"), HINTS[face ? "webcam" : display]);
  $("#screen-fields").hidden = $("#screen-fields").disabled = $("#show-gaze").hidden = display !== "screen";
  $("#distance").disabled = Boolean(face);
  $("#pattern-field").hidden = ["speech", "beeps"].includes(display);
  const names = models.map((model) => model.name);
  $("#model-field").hidden = !names.length;
  if (isNews($("#model"), names)) $("#model").replaceChildren(new Option("Built-in", ""), ...names.map((name) => new Option(name)));
  showValue($("#model"), profile.next_model ?? "");
}

export function showCalibration(state) {
  const { profile, profiles, activity, cameras, change, face } = state;
  const isBusy = activity !== null || isRunning();
  const cannotStart = isBusy || cameras.problem !== null;
  showForm(state);
  buttons.dataset.profile = profile.name;
  setText($("#profile-title"), `of ${profile.name}`);
  setText($("#profile-text"), profileText(profile));
  $("#profile-text").classList.toggle("problem", Boolean(profile.problem));
  setText($("#activity"), activity ? `Busy with ${activity}…` : (cameras.problem ?? ""));
  setText($("#change"), change ? changeText(change) : "");
  setText($("#stage .trouble"), cameras.problem ?? face?.advice ?? "");
  // An error about a camera or another profile is over once they have changed.
  if (isNews(buttons, [cameras.problem === null, profile.name]) && cameras.problem === null) showError(buttons, null);
  $("#calibrate").disabled = cannotStart;
  $("#check").disabled = cannotStart || !profile.gives_gaze || $("#pattern-field").hidden;
  $("#recentre").disabled = $("#show-gaze").disabled = cannotStart || !profile.gives_gaze;
  $("#cancel").hidden = !isRunning();
  const waiting = profiles.filter((one) => one.candidate);
  showList($("#candidates"), waiting, "#candidate-template", setUpCandidate);
  $("#pending").hidden = !profile.has_pending || isBusy || waiting.some((one) => one.name === profile.name);
  $("#refit").hidden = !profile.can_refit;
}

async function offerHeadset() {
  $("#display [value=headset]").disabled = !(await hasHeadset());
}

on($("#calibrate"), "click", () => start($("#pattern").value));
on($("#check"), "click", () => start("check"));
on($("#recentre"), "click", () => start("recentre"));
on($("#show-gaze"), "click", () => start("gaze"));
on($("#refit"), "click", () => ask("refit"));
on($("#revert"), "click", () => ask("revert"));
on($("#model"), "change", ({ target }) => ask("use_model", { name: target.value || null }));
on($("#target-choices"), "change", () => ask("choose", { choices: { display: $("#display").value, pattern: $("#pattern").value } }));
$("#screen-fields").onchange = ({ target }) => {
  const screen = typedScreen();
  if (screen.diagonal_in) attempt(target, () => ask("set_screen", { screen }));
};
$("#targets").onsubmit = (event) => event.preventDefault();
$("#cancel").onclick = cancel;
$("#stage").onclick = () => $("#target.gaze") && cancel();
document.addEventListener("keydown", ({ key }) => key === "Escape" && cancel());
// Whoever asks by OSC is inside another VR program, and can see neither the screen nor WebXR.
requests.addEventListener("calibrate", () => attempt(buttons, () => start("5", $("#display").value === "speech" ? "speech" : "beeps")));
navigator.xr?.addEventListener("devicechange", offerHeadset);
offerHeadset();
