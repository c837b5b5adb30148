// One run's lanes on a canvas, and the time axis that all runs share.

const TALL_LANE = 18; // CSS pixels, like all the sizes here
const THINNEST_LANE = 2;
const TALLEST_UNSCROLLED = 380;
const LABEL_HEIGHT = 12;
const MOST_LINKS = 200;

/** Sizes a canvas in the screen's own pixels. Its context then takes CSS pixels. */
function prepareCanvas(canvas, width, height, palette) {
  const [columns, rows] = [width, height].map((size) =>
    Math.max(1, Math.round(size * devicePixelRatio)),
  );
  if (canvas.width !== columns) canvas.width = columns;
  if (canvas.height !== rows) canvas.height = rows;
  const context = canvas.getContext("2d");
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.font = palette.font;
  context.textBaseline = "middle";
  return context;
}

function fillFittedText(context, text, x, y, room) {
  let fitted = shortened(text, 80);
  const width = context.measureText(fitted).width;
  if (width > room) {
    const kept = Math.floor((fitted.length * room) / width) - 2;
    if (kept < 3) return;
    fitted = shortened(fitted, kept);
  }
  context.fillText(fitted, x, y, room);
}

function drawAxis(canvas, view, palette) {
  const height = canvas.clientHeight;
  const context = prepareCanvas(canvas, view.width, height, palette);
  context.clearRect(0, 0, view.width, height);
  const widest = context.measureText(formatMoment(view.end, view.length / 10)).width;
  const least = Math.max(1, view.timeAt(view.gutter + widest + 20) - view.begin);
  const decade = 10 ** Math.floor(Math.log10(least));
  const step = decade * [1, 2, 5, 10].find((factor) => decade * factor >= least);
  context.fillStyle = palette.rule;
  context.fillRect(view.gutter, height - 1, view.width, 1);
  context.fillStyle = palette.faint;
  for (let tick = Math.ceil(view.begin / step); tick * step <= view.end; tick++) {
    const x = Math.round(view.xOf(tick * step));
    const label = tick ? formatMoment(tick * step, step, view.end) : "0";
    context.fillRect(x, height - 7, 1, 7);
    if (x + context.measureText(label).width < view.width) context.fillText(label, x, height - 14);
  }
}

class Chart {
  constructor(run, view, palette) {
    Object.assign(this, { run, view, palette });
    this.colourIndices = run.kernelNames.map((name) => palette.indexOf(name));
    this.canvas = element("canvas");
    this.content = element("div", "", this.canvas);
    this.scroller = element("div", "lanes", this.content);
    this.scroller.tabIndex = 0;
    this.scroller.setAttribute("role", "application");
    this.scroller.setAttribute("aria-label", `Timeline of run ${run.number}`);
    this.scroller.addEventListener("scroll", () => view.redraw());
  }

  /** Each device's workers, and then its other lanes. */
  lanesInOrder(hasEngines) {
    const devices = new Map();
    for (const lane of this.run.lanes.filter(({ isWorker }) => isWorker || hasEngines)) {
      if (!devices.has(lane.device)) devices.set(lane.device, []);
      devices.get(lane.device).push(lane);
    }
    return [this.run.criticalLane, ...[...devices.values()].flat()];
  }

  /** Makes the lanes thin enough to fit in `room`, if it can. The rest scrolls. */
  arrange(room, hasEngines, isTall) {
    const lanes = this.lanesInOrder(hasEngines);
    // A queued device must not vanish among hundreds of cores.
    const standsOut = (lane) => lane.drives || lane === this.run.criticalLane;
    const outstanding = lanes.filter(standsOut).length;
    const share = (room - outstanding * TALL_LANE) / (lanes.length - outstanding);
    const usual = isTall ? TALL_LANE : clamp(Math.floor(share) || 0, THINNEST_LANE, TALL_LANE);
    let top = 0;
    this.rows = lanes.map((lane, index) => {
      const before = lanes[index - 1];
      const gap = before && before.device !== lane.device && !(before.drives && lane.drives);
      const height = standsOut(lane) ? Math.max(usual, LABEL_HEIGHT + 3) : usual;
      top += height + (gap ? 3 : 0);
      return { lane, top: top - height, height };
    });
    this.rowsByLane = new Map(this.rows.map((row) => [row.lane, row]));
    this.height =
      top <= Math.max(1.5 * room, TALLEST_UNSCROLLED) ? top : Math.max(room, TALLEST_UNSCROLLED);
    this.content.style.height = `${top}px`;
    this.scroller.style.height = `${this.height}px`;
    this.canvas.style.height = `${this.height}px`;
    this.canvas.style.width = `${this.view.width}px`;
  }

  /** The row of a task's first run, or of its worker if that one is not shown. */
  rowOf(task) {
    const lane = this.run.lanes[this.run.taskLanes[task]];
    return lane && (this.rowsByLane.get(lane) ?? this.rowsByLane.get(this.run.lanes[lane.worker]));
  }

  /** The lane and segment at a point of the canvas, or null. */
  hit(x, y) {
    const depth = y + this.scroller.scrollTop;
    const row = this.rows.find(({ top, height }) => depth >= top && depth < top + height);
    const time = this.view.timeAt(x);
    if (!row || x < this.view.gutter || time >= this.run.span) return null;
    const { track } = row.lane;
    const index = track.indexAt(time);
    // A task that is thinner than the pointer can still be picked.
    const reach = this.view.timeAt(x + 1) - time;
    const last = track.indexAt(time + reach, index);
    for (let i = index; track.states[index] !== BUSY && i <= last; i++) {
      const isThin = track.edges[i + 1] - track.edges[i] < reach;
      if (track.states[i] === BUSY && isThin) return { lane: row.lane, index: i };
    }
    return { lane: row.lane, index };
  }

  reveal({ top, height }) {
    this.scroller.scrollTop = clamp(this.scroller.scrollTop, top + height - this.height, top);
  }

  isFaded(task) {
    const { kernel, onlyCritical } = this.view;
    return (
      (onlyCritical && !this.run.tasks.isCritical[task]) ||
      (kernel !== null && this.run.kernelName(task) !== kernel)
    );
  }

  draw() {
    const { view, palette, canvas } = this;
    const context = prepareCanvas(canvas, view.width, this.height, palette);
    if (this.image?.width !== canvas.width || this.image.height !== canvas.height) {
      this.image = context.createImageData(canvas.width, canvas.height);
    }
    const scale = devicePixelRatio;
    const { colourIndices } = this;
    const fadesAny = view.onlyCritical || view.kernel !== null;
    const taskPixel = (track, index) => {
      const isFaded = fadesAny && this.isFaded(track.subjects[index]);
      const pixels = isFaded ? palette.fadedPixels : palette.kernelPixels;
      return pixels[colourIndices[track.kernels[index]]];
    };
    const left = Math.round(view.gutter * scale);
    const raster = new Raster(this.image, left, scale, view, palette.pixels, taskPixel);
    const offset = Math.round(this.scroller.scrollTop);
    const rows = this.rows.filter(
      ({ top, height }) => top + height > offset && top < offset + this.height,
    );
    const wideSegments = rows.map(({ lane, top, height }) => {
      const underline = lane === this.run.criticalLane ? 0 : clamp(Math.round(height / 6), 1, 3);
      const bottom = top + height - (height > 3 ? 1 : 0);
      const [from, to] = [top, bottom].map((y) => Math.round((y - offset) * scale));
      return raster.paintTrack(lane.track, from, to, Math.round(underline * scale));
    });
    context.putImageData(this.image, 0, 0);

    context.save();
    context.translate(0, -offset);
    this.drawLaneLabels(context, rows);
    context.beginPath();
    context.rect(view.gutter, offset, view.width, this.height);
    context.clip();
    for (const [i, row] of rows.entries()) this.drawSegmentLabels(context, row, wideSegments[i]);
    if (view.onlyCritical) this.drawCriticalLinks(context);
    if (view.selection?.chart === this) this.drawSelection(context, view.selection);
    if (view.marked) {
      const [from, to] = view.marked.map((time) => view.xOf(time));
      context.fillStyle = `${palette.accent}44`;
      context.fillRect(from, offset, to - from, this.height);
    }
    context.restore();
  }

  /** Thin lanes have room for only some labels. Those of taller lanes come first. */
  drawLaneLabels(context, rows) {
    const middleOf = ({ top, height }) => top + height / 2;
    const labelled = [];
    const first = this.scroller.scrollTop + LABEL_HEIGHT / 3;
    const last = this.scroller.scrollTop + this.height - LABEL_HEIGHT / 3;
    for (const row of [...rows].sort((a, b) => b.height - a.height)) {
      const y = middleOf(row);
      const isCrowded = labelled.some((other) => Math.abs(other - y) < LABEL_HEIGHT - 1);
      if (isCrowded || y < first || y > last) continue;
      labelled.push(y);
      const isEngine = row.lane.isWorker === false;
      const indent = isEngine ? 10 : 0;
      context.fillStyle = isEngine ? this.palette.faint : this.palette.ink;
      fillFittedText(context, row.lane.label, indent, y, this.view.gutter - indent - 6);
    }
  }

  drawSegmentLabels(context, { lane, top, height }, segments) {
    if (height < LABEL_HEIGHT + 2) return;
    const { edges, states, subjects } = lane.track;
    context.fillStyle = INK_ON_KERNELS;
    for (const i of segments) {
      const subject = subjects[i];
      if (states[i] === BUSY && this.isFaded(subject)) continue;
      const text =
        states[i] === COPY
          ? formatBytes(subject)
          : this.run.taskName(subject) || this.run.kernelName(subject);
      const left = Math.max(this.view.xOf(edges[i]), this.view.gutter) + 4;
      const right = Math.min(this.view.xOf(edges[i + 1]), this.view.width) - 2;
      fillFittedText(context, text, left, top + height / 2 - 1, right - left);
    }
  }

  /** Far beyond the canvas, a browser draws lines wrongly or slowly. */
  nearX(time) {
    return clamp(this.view.xOf(time), -1e5, 1e5);
  }

  strokeLinks(context, links) {
    context.beginPath();
    for (const [earlier, later] of links) {
      const [from, to] = [this.rowOf(earlier), this.rowOf(later)];
      if (!from || !to) continue;
      context.moveTo(this.nearX(this.run.taskEnds[earlier]), from.top + from.height / 2);
      context.lineTo(this.nearX(this.run.taskBegins[later]), to.top + to.height / 2);
    }
    context.strokeStyle = this.palette.ink;
    context.lineWidth = 1;
    context.stroke();
  }

  drawCriticalLinks(context) {
    const { criticalTasks, criticalLane } = this.run;
    const { track } = criticalLane;
    if (criticalTasks.length === 0) return;
    const [first, last] = [this.view.begin, this.view.end].map((time) => {
      const task = track.subjects[track.runNear(time)];
      return lastAtMost(criticalTasks, task, 0, criticalTasks.length - 1);
    });
    if (last - first > MOST_LINKS) return;
    const tasks = [...criticalTasks.subarray(Math.max(first - 1, 0), last + 2)];
    const links = tasks.slice(1).map((task, i) => [tasks[i], task]);
    this.strokeLinks(context, links);
  }

  drawSelection(context, { task, lane, begin, end, predecessors, successors }) {
    this.strokeLinks(context, [
      ...Array.from(predecessors.slice(0, MOST_LINKS), (other) => [other, task]),
      ...successors.slice(0, MOST_LINKS).map((other) => [task, other]),
    ]);
    const row = this.rowsByLane.get(lane) ?? this.rowOf(task);
    if (!row) return;
    const left = this.nearX(begin);
    for (const [colour, width] of [
      [this.palette.card, 4],
      [this.palette.ink, 2],
    ]) {
      context.strokeStyle = colour;
      context.lineWidth = width;
      context.strokeRect(left - 1, row.top, this.nearX(end) - left + 2, row.height - 1);
    }
  }
}
