// Targets on a flat screen, by their angles from a seat in front of its middle.

import { degrees, direction, radians } from "./angles.js";
import { $, setText, sleep } from "./dom.js";

const TARGET_DEG = 0.9;
const USED_SHARE = 0.88; // Of the width and height, so that a target is never cut off.

export async function openScreen({ diagonal_in, distance_cm }, cancel) {
  const stage = $("#stage");
  const target = $("#target");
  stage.hidden = false;
  target.hidden = true;
  setText($(".words", stage), "");
  await stage.requestFullscreen?.().catch(() => {}); // A window works too, with a smaller field.
  await sleep(0.3); // The size settles after the promise does.
  const listening = new AbortController();
  const { signal } = listening;
  document.addEventListener("fullscreenchange", () => document.fullscreenElement || cancel(), { signal });
  document.addEventListener("visibilitychange", () => document.hidden && cancel(), { signal });

  function distancePx() {
    // Unlike `screen`, a full-screen stage is measured in the page's own pixels, whatever the zoom.
    const size = document.fullscreenElement ? [innerWidth, innerHeight] : [screen.width, screen.height];
    return (distance_cm * Math.hypot(...size)) / (2.54 * diagonal_in);
  }

  const halfWidth = (USED_SHARE * innerWidth) / 2;
  const halfHeight = (USED_SHARE * innerHeight) / 2;
  const reach = [Math.atan2(halfWidth, distancePx()), Math.atan2(halfHeight, Math.hypot(halfWidth, distancePx()))];
  const size = [innerWidth, innerHeight];
  const wholeScreen = {
    size_px: size.map((side) => Math.round(side * devicePixelRatio)),
    size_cm: size.map((side) => (side * distance_cm) / distancePx()),
    distance_cm,
  };

  async function draw(placeDeg, sizeDeg, look) {
    await new Promise(requestAnimationFrame);
    const [right, up, forward] = direction(placeDeg);
    target.style.left = `clamp(0%, 50% + ${(distancePx() * right) / forward}px, 100%)`;
    target.style.top = `clamp(0%, 50% - ${(distancePx() * up) / forward}px, 100%)`;
    target.style.width = `${Math.max(distancePx() * radians(sizeDeg), 10)}px`;
    target.className = look;
    target.hidden = false;
  }

  return {
    screen: document.fullscreenElement ? wholeScreen : null, // A window's middle is not the screen's.
    reachDeg: reach.map(degrees),
    distanceM: distance_cm / 100,
    say: (text) => setText($(".words", stage), text),
    draw,
    show: (placeDeg) => draw(placeDeg, TARGET_DEG, ""),
    async close() {
      listening.abort();
      stage.hidden = true;
      if (document.fullscreenElement) await document.exitFullscreen();
    },
  };
}
