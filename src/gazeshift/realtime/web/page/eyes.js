// Each eye's pictures, with crop, rotation and mirroring.

import { $, on, setText, showList, showValue } from "./dom.js";
import { ask } from "./link.js";
import { cameraFacts, decoded, paint } from "./pictures.js";

const MIN_CROP_PX = 16;

function readCrop(text) {
  if (!text.trim()) return null;
  const crop = text.trim().split(/[\s,]+/).map(Number);
  if (crop.length !== 4 || !crop.every(Number.isInteger)) throw new Error("A crop is four whole numbers: x, y, width, height.");
  return crop;
}

class EyeCard {
  constructor(element, name) {
    this.element = element;
    this.drag = null;
    const change = (view) => ask("set_view", { eye: name, view });
    setText(this.part("title"), name === "left" ? "Left" : "Right");
    on(this.part("rotate"), "change", ({ target }) => change({ rotate_deg: Number(target.value) }));
    on(this.part("turn"), "click", () => change({ rotate_deg: (this.eye.view.rotate_deg + 90) % 360 }));
    on(this.part("mirror"), "change", ({ target }) => change({ mirror: target.checked }));
    on(this.part("uncrop"), "click", () => change({ crop: null }));
    on(this.part("crop"), "change", ({ target }) => change({ crop: readCrop(target.value) }));

    const frame = this.part("frame");
    frame.onpointerdown = (event) => {
      if (!this.eye.frame_wh) return;
      frame.setPointerCapture(event.pointerId);
      this.drag = [this.pixel(event), this.pixel(event)];
    };
    frame.onpointermove = (event) => this.drag && (this.drag[1] = this.pixel(event));
    frame.onpointercancel = () => (this.drag = null);
    const endDrag = () => {
      const crop = this.draggedCrop();
      this.drag = null;
      if (crop && Math.min(crop[2], crop[3]) >= MIN_CROP_PX) return change({ crop });
    };
    on(frame, "pointerup", endDrag, this.part("crop"));
  }

  part(name) {
    return $(`.${name}`, this.element);
  }

  pixel({ clientX, clientY }) {
    const box = this.part("frame").getBoundingClientRect();
    const shares = [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
    return shares.map((share, axis) => Math.round(Math.min(Math.max(share, 0), 1) * this.eye.frame_wh[axis]));
  }

  draggedCrop() {
    if (!this.drag) return null;
    const [[x0, y0], [x1, y1]] = this.drag;
    return [Math.min(x0, x1), Math.min(y0, y1), Math.abs(x1 - x0), Math.abs(y1 - y0)];
  }

  show(eye, sample) {
    this.eye = eye;
    const openness = sample?.openness?.toFixed(2) ?? "not known";
    setText(this.part("camera"), eye.camera);
    setText(this.part("trouble"), eye.trouble ?? eye.advice ?? "");
    setText(this.part("facts"), [openness, ...cameraFacts(eye)].join(" · "));
    this.element.classList.toggle("is-out", Boolean(eye.trouble));
    $("meter", this.element).value = sample?.openness ?? 0;
    showValue(this.part("rotate"), eye.view.rotate_deg);
    showValue(this.part("mirror"), eye.view.mirror);
    showValue(this.part("crop"), eye.view.crop?.join(", ") ?? "");
    $(".pictures", this.element).hidden = !eye.frame_wh;
    if (eye.frame_url) this.draw(eye);
  }

  async draw({ frame_url, view_url, frame_wh, view_wh, view: { crop }, pupil }) {
    const pictures = await Promise.all([frame_url, view_url].map(decoded));
    const frame = paint(this.part("frame"), pictures[0], frame_wh);
    const view = paint(this.part("view"), pictures[1], view_wh);
    const box = this.draggedCrop() ?? crop;
    if (box) frame.strokeRect(...box);
    if (pupil) {
      view.beginPath();
      view.arc(pupil.x_px + 0.5, pupil.y_px + 0.5, Math.abs(pupil.diameter_px) / 2, 0, 2 * Math.PI);
      view.stroke();
    }
  }
}

export function showEyes({ eyes, sample }) {
  const items = Object.keys(eyes).sort().map((name) => ({ name, eye: eyes[name], sample: sample?.eyes[name] }));
  showList($("#eyes"), items, "#eye-template", (element, name) => {
    const card = new EyeCard(element, name);
    return (item) => card.show(item.eye, item.sample);
  });
}
