// Recordings, training and the models that come of it.

import { $, on, setText, showList, showValue } from "./dom.js";
import * as format from "./format.js";
import { ask } from "./link.js";

const recordingNames = (selector) => [...document.querySelectorAll(`#recordings li:has(${selector})`)].map((row) => row.dataset.name);

function setUpRecording(row, name) {
  on($("input", row), "change", () => ask("choose", { choices: { unticked: recordingNames("input:not(:checked)") } }));
  on($("button", row), "click", () => {
    const question = `Delete the recording ${name}, and every copy of its pictures? This cannot be undone.`;
    return confirm(question) && ask("delete_recording", { name });
  });
  return ({ seconds, bytes, isTicked, shows_a_face }) => {
    setText($("b", row), name);
    setText($(".hint", row), `${format.duration(seconds)} · ${format.size(bytes)}`);
    showValue($("input", row), isTicked);
    $("input", row).hidden = shows_a_face;
  };
}

function setUpModel(row, name) {
  on($("button", row), "click", () => {
    const question = `Delete the model ${name}? Profiles that were calibrated with it go on working.`;
    return confirm(question) && ask("delete_model", { name });
  });
  return ({ seconds, bytes, is_own }) => {
    setText($("b", row), name);
    setText($(".hint", row), `${seconds === null ? "" : `trained for ${format.duration(seconds)} · `}${format.size(bytes)}`);
    $("button", row).hidden = !is_own;
  };
}

function showProgress({ profile, line, share, is_paused }) {
  const bar = $("#training progress");
  if (share === null) bar.removeAttribute("value");
  else bar.value = share;
  bar.hidden = $("#pause").hidden = is_paused;
  $("#resume").hidden = !is_paused;
  setText($("#training .line"), `For ${profile}. ${line}`);
}

on($("#record"), "click", ({ target }) => ask("record", { on: target.value === "start" }));
on($("#minutes"), "change", ({ target }) => ask("choose", { choices: { minutes: target.valueAsNumber } }));
on($("#train-form"), "submit", () => ask("train", { recordings: recordingNames(":checked"), minutes: $("#minutes").valueAsNumber }));
on($("#pause"), "click", () => ask("pause_training"));
on($("#resume"), "click", () => ask("resume_training"));
on($("#discard-training"), "click", () => confirm("Discard what this training has learnt?") && ask("discard_training"));

export function showTraining({ recorded_s, cameras, recordings, models, choices, training, verdict }) {
  const isRecording = recorded_s !== null;
  setText($("#record"), isRecording ? `Stop recording (${recorded_s.toFixed(0)} s)` : "Record");
  $("#record").value = isRecording ? "stop" : "start";
  $("#record").disabled = !isRecording && cameras.problem !== null;
  const items = recordings.map((one) => ({ ...one, isTicked: !one.shows_a_face && !choices.unticked.includes(one.name) }));
  showList($("#recordings"), items, "#recording-template", setUpRecording);
  showList($("#models"), models, "#model-template", setUpModel);
  showValue($("#minutes"), choices.minutes);
  $("#train-form").hidden = training !== null || recordings.every((one) => one.shows_a_face);
  $("#training").hidden = training === null;
  if (training) showProgress(training);
  setText($("#verdict"), verdict ?? "");
}
