// The mouse, the keyboard and the buttons.

const ZOOM_STEP = 2;
const PAN_STEP = 0.2;
const LEAST_DRAG = 4; // CSS pixels

/** Keeps the selection in its place, if it is in sight. */
function zoomBy(view, factor) {
  const { begin, end } = view.selection ?? {};
  const middle = (begin + end) / 2;
  const isInSight = middle >= view.begin && middle <= view.end;
  view.zoom(factor, isInSight ? middle : view.begin + view.length / 2);
}

function zoomToSelection(view) {
  const { lane, begin, end } = view.selection ?? {};
  if (lane) view.centre((begin + end) / 2, 4 * (end - begin));
}

function listenToPointer(chart) {
  const { canvas, view } = chart;
  let drag = null;
  const endDrag = () => {
    drag = null;
    view.marked = null;
    view.redraw();
  };
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { x: event.offsetX, time: view.timeAt(event.offsetX), marks: event.shiftKey };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (drag && Math.abs(event.offsetX - drag.x) >= LEAST_DRAG) drag.hasMoved = true;
    const hit = drag?.hasMoved ? null : chart.hit(event.offsetX, event.offsetY);
    showTooltip(hit && describeSegment(chart, hit), event);
    if (!drag?.hasMoved) return;
    const time = view.timeAt(event.offsetX);
    if (drag.marks) view.marked = [Math.min(drag.time, time), Math.max(drag.time, time)];
    else view.show(view.begin + drag.time - time, view.length);
    view.redraw();
  });
  canvas.addEventListener("pointerup", (event) => {
    if (view.marked) view.show(view.marked[0], view.marked[1] - view.marked[0]);
    if (drag && !drag.hasMoved) {
      const { lane, index } = chart.hit(event.offsetX, event.offsetY) ?? {};
      const state = lane?.track.states[index];
      if (state === BUSY) selectTask(chart, lane.track.subjects[index], lane, index);
      else if (state === DATA) goToTask(chart, lane.track.subjects[index]);
      else dropSelection(view);
    }
    endDrag();
  });
  canvas.addEventListener("pointercancel", endDrag);
  canvas.addEventListener("pointerleave", () => showTooltip(null));
  canvas.addEventListener("dblclick", (event) => view.zoom(4, view.timeAt(event.offsetX)));
}

/** The plain wheel is left to scroll the page. A pinch on a touchpad arrives with Ctrl. */
function turnWheel(view, event) {
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
  const [across, down] = [event.deltaX * unit, event.deltaY * unit];
  if (event.ctrlKey || event.metaKey) {
    const fixed = view.timeAt(Math.max(event.offsetX, view.gutter));
    view.zoom(2 ** clamp(-down / 60, -1, 1), fixed);
  } else if (event.shiftKey || Math.abs(across) > Math.abs(down)) {
    view.pan((across || down) / view.width);
  } else {
    return;
  }
  event.preventDefault();
  showTooltip(null);
}

/** The selection, if it is a run in this chart. */
function selectionIn(chart) {
  const { selection } = chart.view;
  return selection?.chart === chart && selection.lane ? selection : null;
}

/** Goes to the run nearest to a time, on the first of these rows that has any. */
function goToNearest(chart, rows, time) {
  const row = rows.find(({ lane }) => lane.track.states.includes(BUSY));
  if (row) goToSegment(chart, row.lane, row.lane.track.runNear(time));
}

function stepAlongLane(chart, direction) {
  const selected = selectionIn(chart);
  if (!selected) return goToNearest(chart, chart.rows.slice(1), chart.view.begin);
  const index = selected.lane.track.runFrom(selected.index + direction, direction);
  if (index >= 0) goToSegment(chart, selected.lane, index);
}

function stepAcrossLanes(chart, direction) {
  const { lane, task, begin, end } = selectionIn(chart);
  const at = chart.rows.indexOf(chart.rowsByLane.get(lane) ?? chart.rowOf(task));
  const rows = direction > 0 ? chart.rows.slice(at + 1) : chart.rows.slice(0, at).reverse();
  goToNearest(chart, rows, (begin + end) / 2);
}

function stepAlongCriticalPath(chart, direction) {
  const path = chart.run.criticalTasks;
  const from = selectionIn(chart)?.task ?? -direction * Infinity;
  const task = direction > 0 ? path.find((t) => t > from) : path.findLast((t) => t < from);
  if (task !== undefined) goToTask(chart, task);
}

function keyActions(chart) {
  const { view } = chart;
  const hasSelection = selectionIn(chart) !== null;
  return {
    "+": () => zoomBy(view, ZOOM_STEP),
    "=": () => zoomBy(view, ZOOM_STEP),
    "-": () => zoomBy(view, 1 / ZOOM_STEP),
    0: () => view.show(0, view.span),
    ArrowLeft: () => view.pan(-PAN_STEP),
    ArrowRight: () => view.pan(PAN_STEP),
    ArrowUp: hasSelection && (() => stepAcrossLanes(chart, -1)),
    ArrowDown: hasSelection && (() => stepAcrossLanes(chart, 1)),
    n: () => stepAlongLane(chart, 1),
    p: () => stepAlongLane(chart, -1),
    "]": () => stepAlongCriticalPath(chart, 1),
    "[": () => stepAlongCriticalPath(chart, -1),
    Enter: () => zoomToSelection(view),
    Escape: () => dropSelection(view),
  };
}

/** Keys go to the chart that has the focus, or else the selection, or else to the first. */
function pressKey(charts, event) {
  const { target, key } = event;
  // Many keyboards have the brackets under AltGr, which Windows reports as Ctrl and Alt.
  const isShortcut = event.metaKey || (event.ctrlKey !== event.altKey && !"[]".includes(key));
  const isForTarget =
    target.matches("#find") ||
    (key === "Enter" && target.matches("button, summary")) ||
    (key.startsWith("Arrow") && target.closest(".wide"));
  if (isShortcut || isForTarget) return;
  const chart =
    charts.find(({ scroller }) => scroller === target) ??
    charts[0].view.selection?.chart ??
    charts[0];
  const action = keyActions(chart)[key];
  if (!action) return;
  event.preventDefault();
  showTooltip(null);
  action();
}

/** Looks in the selection's run first. Asking again gives the next match. */
function findTask(charts, text) {
  const { selection } = charts[0].view;
  for (const chart of selection ? [selection.chart, ...charts] : charts) {
    const task = chart.run.find(text, chart === selection?.chart ? selection.task : -1);
    if (task < 0) continue;
    goToTask(chart, task);
    zoomToSelection(chart.view);
    chart.scroller.scrollIntoView({ block: "nearest" });
    return true;
  }
  return false;
}

function listen(charts, view) {
  for (const chart of charts) {
    listenToPointer(chart);
    chart.canvas.addEventListener("wheel", (event) => turnWheel(view, event), { passive: false });
  }
  document.addEventListener("keydown", (event) => pressKey(charts, event));
  byId("zoom-in").addEventListener("click", () => zoomBy(view, ZOOM_STEP));
  byId("zoom-out").addEventListener("click", () => zoomBy(view, 1 / ZOOM_STEP));
  byId("zoom-all").addEventListener("click", () => view.show(0, view.span));
  const find = byId("find");
  find.addEventListener("input", () => find.removeAttribute("aria-invalid"));
  find.addEventListener("keydown", ({ key }) => {
    const text = find.value.trim();
    if (key === "Enter" && text) find.setAttribute("aria-invalid", !findTask(charts, text));
  });
}
