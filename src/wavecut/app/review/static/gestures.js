// The mouse, pen, fingers and keyboard on the photo, as the same few calls. Points are on the screen.
//
// `stage` has press, move, release, cancel, leave, and shift(factor, from, to) to zoom and pan.

// A press that moves less than this is a click.
const LEAST_DRAG = 4;
// The wheel's distance for a zoom by e, and what one of its lines counts for.
const WHEEL_PIXELS = 400, PIXELS_PER_LINE = 30;
const KEY_STEP = 16;
const DIRECTIONS = { i: [0, -1], j: [-1, 0], k: [0, 1], l: [1, 0] };

const distance = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);
const middle = (one, other = one) => ({ x: (one.x + other.x) / 2, y: (one.y + other.y) / 2 });

export function followPointers(element, stage) {
  const down = new Map();
  let isPanning = false, start = null;

  function pointOf({ clientX, clientY }) {
    const { left, top } = element.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  element.onpointerdown = (event) => {
    element.focus({ preventScroll: true });
    element.setPointerCapture(event.pointerId);
    down.set(event.pointerId, (start = pointOf(event)));
    isPanning = down.size > 1 || event.button !== 0 || stage.pans;
    if (isPanning) stage.cancel();
    else stage.press(start);
  };

  element.onpointermove = (event) => {
    const point = pointOf(event), before = [...down.values()];
    if (down.has(event.pointerId)) down.set(event.pointerId, point);
    if (down.size && isPanning) {
      const after = [...down.values()];
      stage.shift(down.size > 1 ? distance(...after) / distance(...before) || 1 : 1, middle(...before), middle(...after));
    } else if (!down.size || !start || distance(start, point) >= LEAST_DRAG) {
      start = null;
      stage.move(point);
    }
  };

  element.onpointerup = element.onpointercancel = (event) => {
    if (!down.delete(event.pointerId)) return;
    if (event.type === "pointerup") stage.release(event.shiftKey);
    else stage.cancel();
  };

  element.onpointerleave = () => stage.leave();
  element.oncontextmenu = (event) => event.preventDefault();
  element.addEventListener("wheel", (event) => {
    event.preventDefault();
    stage.shift(Math.exp((-event.deltaY * (event.deltaMode ? PIXELS_PER_LINE : 1)) / WHEEL_PIXELS), pointOf(event));
  }, { passive: false });
}

// Shortcuts: I, J, K and L move the pointer, finely with Shift, and C is its button.
export function pointerKeys(stage) {
  const moves = Object.entries(DIRECTIONS).map(([key, [across, down]]) => [
    key,
    { repeats: true, down: ({ shiftKey }) => stage.nudge(across, down, shiftKey ? 1 : KEY_STEP) },
  ]);
  const button = { down: () => (stage.nudge(0, 0, 0), stage.press(stage.pointer)), up: ({ shiftKey }) => stage.release(shiftKey) };
  return { ...Object.fromEntries(moves), c: button };
}
