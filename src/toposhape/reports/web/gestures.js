const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5 };
const CLICK_PIXELS = 5;

/** Turn mouse, touch and keyboard input into calls of pan(dx, dy), zoom(factor, x, y) and click(x, y). */
export function listenForGestures(canvas, { pan, zoom, click }) {
  const pointers = new Map();
  let travelled = 0;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  });

  canvas.addEventListener("pointermove", ({ pointerId, offsetX: x, offsetY: y }) => {
    if (!pointers.has(pointerId)) return;
    const [lastX, lastY] = pointers.get(pointerId);
    pointers.set(pointerId, [x, y]);
    travelled += Math.hypot(x - lastX, y - lastY);
    pan((x - lastX) / pointers.size, (y - lastY) / pointers.size);
    if (pointers.size === 2) {
      const [, [otherX, otherY]] = [...pointers].find(([id]) => id !== pointerId);
      const spread = (fromX, fromY) => Math.hypot(fromX - otherX, fromY - otherY) + 1;
      zoom(spread(x, y) / spread(lastX, lastY), (x + otherX) / 2, (y + otherY) / 2);
    }
  });

  canvas.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && travelled < CLICK_PIXELS) click(event.offsetX, event.offsetY);
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("dblclick", (event) => zoom(2, event.offsetX, event.offsetY));

  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    // A trackpad's pinch arrives as a wheel with Ctrl held, in much smaller steps.
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    zoom(2 ** (-pixels / 250), event.offsetX, event.offsetY);
  });

  canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in ARROWS) pan(...ARROWS[event.key].map((direction) => 80 * direction));
    else if (event.key in ZOOM_KEYS) zoom(ZOOM_KEYS[event.key]);
    else return;
    event.preventDefault();
  });
}
