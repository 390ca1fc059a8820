// Choosing cameras. A new kind of camera is one more entry in KINDS.

import { $, attempt, isNews, on, setText, showList, showValue } from "./dom.js";
import { ask } from "./link.js";

// `name` is the tracker's word for the kind, and `listedAs` that of the devices which it can find.
const KINDS = [
  {
    name: "webcam",
    label: "Webcam",
    listedAs: "USB",
    example: "0",
    hint: "Any camera on your screen that sees your face. Its pictures stay on this computer.",
  },
  { name: "usb", label: "USB eye cameras", listedAs: "USB", example: "0", hint: "Plug the eye cameras in. One is enough." },
  {
    name: "http",
    label: "Wi-Fi (OpenIris)",
    example: "openiristracker.local",
    hint: "Type each camera's address. Close any other program or tab that shows it: a camera serves only one.",
  },
  {
    name: "serial",
    label: "OpenIris on a cable (serial)",
    listedAs: "serial",
    example: "COM4",
    hint: "Plug the boards in, and close any other program that uses their ports.",
  },
  { name: "file", label: "Videos of eyes", example: "", hint: "Type the whole path of a video for each eye." },
];

const form = $("#camera-form");
const chosenKind = () => KINDS.find((kind) => kind.name === $("#camera-kinds :checked")?.value);

async function listFound() {
  const { listedAs } = chosenKind();
  $("#found-text").hidden = !listedAs;
  const found = listedAs ? (await ask("find_cameras")).filter((one) => one.kind === listedAs) : [];
  setText($("#found-text span"), found.length ? "" : `No ${listedAs} camera was found. Check its cable.`);
  if (!form.elements.face.value) form.elements.face.value = found[0]?.camera ?? "";
  showList($("#found"), found.map((one) => ({ ...one, name: one.camera })), "#found-template", (row, name) => {
    for (const button of row.querySelectorAll("button")) button.onclick = () => (form.elements[button.value].value = name);
    return ({ description }) => setText($("span", row), `${description} (${name})`);
  });
}

function showKind() {
  const kind = chosenKind();
  form.hidden = !kind;
  if (!kind) return;
  setText($("#camera-hint"), kind.hint);
  form.dataset.kind = kind.name;
  form.elements.left.placeholder = form.elements.face.placeholder = kind.example;
  attempt(form, listFound);
}

showList($("#camera-kinds"), KINDS, "#kind-template", (row, name) => {
  Object.assign($("input", row), { value: name, onchange: showKind });
  return ({ label }) => setText($("span", row), label);
});
on($("#found-text button"), "click", listFound);
on($("#swap"), "change", ({ target }) => ask("swap", { on: target.checked }));
on(form, "submit", () => {
  const { left, right, both, face } = form.elements;
  if (form.dataset.kind === "webcam") return ask("use_webcam", { camera: face.value });
  return ask("use_cameras", { left: left.value, right: right.value, side_by_side: both.checked });
});

export function showCameras({ cameras: { names, kind, swap } }) {
  const hasCameras = kind !== null;
  if (isNews(form, names)) {
    showValue(form.elements.left, names.left ?? names.both ?? "");
    showValue(form.elements.right, names.right ?? "");
    showValue(form.elements.face, names.face ?? "");
    showValue(form.elements.both, "both" in names);
    if (hasCameras) $(`#camera-kinds [value=${names.face ? "webcam" : kind}]`).checked = true;
    $("#camera-choice").open = !hasCameras;
    showKind();
  }
  $("#eye-options").hidden = !hasCameras || "face" in names;
  showValue($("#swap"), swap);
}
