// The webcam's picture, with the followed face, and the download of the networks that read it.

import { $, on, setText, showValue } from "./dom.js";
import { ask } from "./link.js";
import { cameraFacts, decoded, paint } from "./pictures.js";

const card = $("#face");
const change = (view) => ask("set_view", { eye: "face", view });

function showNetworks({ is_loading, download, failure }) {
  const [name, share] = download ?? [];
  $("#networks").hidden = !is_loading && !failure;
  $("#networks progress").hidden = !is_loading;
  $("#networks button").hidden = !failure;
  if (download) $("#networks progress").value = share;
  else $("#networks progress").removeAttribute("value");
  const doing = download ? `Downloading ${name}: ${Math.round(100 * share)}%.` : "Opening the networks that read faces.";
  setText($("#networks p"), failure ?? `${doing} Their makers license them openly. They take 5 MB, once.`);
  $("#networks p").classList.toggle("problem", Boolean(failure));
}

async function draw({ view_url, view_wh, box_px, advice }) {
  const context = paint($("canvas", card), await decoded(view_url), view_wh);
  context.strokeStyle = getComputedStyle(card).getPropertyValue(advice ? "--warn" : "--good");
  if (box_px) context.strokeRect(...box_px);
}

on($("#networks button"), "click", () => ask("download_again"));
on($(".turn", card), "click", ({ target }) => change({ rotate_deg: (Number(target.value) + 90) % 360 }));
on($(".mirror", card), "change", ({ target }) => change({ mirror: target.checked }));
on($(".uncrop", card), "click", () => change({ crop: null }));
on($(".nearest", card), "click", () => ask("follow_nearest"));

export function showFace({ face }) {
  document.body.dataset.subject = face ? "face" : "eyes";
  if (!face) return;
  const distance = face.distance_cm ? [`about ${5 * Math.round(face.distance_cm / 5)} cm away`] : [];
  showNetworks(face.networks);
  setText($(".camera", card), face.camera);
  setText($(".trouble", card), face.trouble ?? face.advice ?? "");
  setText($(".facts", card), [...distance, ...cameraFacts(face)].join(" · "));
  card.classList.toggle("is-out", Boolean(face.trouble));
  $("canvas", card).hidden = !face.frame_wh;
  $(".turn", card).value = face.view.rotate_deg;
  $(".uncrop", card).hidden = !face.view.crop;
  showValue($(".mirror", card), face.view.mirror);
  if (face.view_url) draw(face);
}
