// Drawing the cameras' pictures, and what is known of a camera.

export async function decoded(url) {
  const picture = Object.assign(new Image(), { src: url });
  await picture.decode();
  return picture;
}

/** Draw a picture, and return a context whose units are the pixels of its original, of size `width` by `height`. */
export function paint(canvas, picture, [width, height]) {
  [canvas.width, canvas.height] = [picture.width, picture.height];
  const context = canvas.getContext("2d");
  context.scale(picture.width / width, picture.height / height);
  context.drawImage(picture, 0, 0, width, height);
  context.strokeStyle = "#5cc8ff";
  context.lineWidth = width / 120;
  return context;
}

/** Return a camera's rate, and the count of each fault that it has had. */
export function cameraFacts({ fps, damaged, clock_faults, reconnects }) {
  const counts = { damaged, "clock faults": clock_faults, "lost connections": reconnects };
  const faults = Object.entries(counts).flatMap(([what, count]) => (count ? [`${what}: ${count}`] : []));
  return [`${fps.toFixed(0)} frames/s`, ...faults];
}
