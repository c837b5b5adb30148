// Paints tracks into pixels, a column at a time, so the cost does not grow with the tasks.

const NARROWEST_OUTLINED = 5; // CSS pixels
const NARROWEST_LABELLED = 34;
const STRIPE_PITCH = 5;
// Fractions that are spread evenly over any few columns.
const DITHER = Float64Array.from({ length: 1024 }, (_, x) => 0.001 + 0.998 * ((x * 0.618034) % 1));

class Raster {
  /** `left` is the first column of the time scale; `taskPixel` colours a track's busy segment. */
  constructor(image, left, scale, view, colours, taskPixel) {
    this.pixels = new Uint32Array(image.data.buffer).fill(colours.card);
    this.width = image.width;
    this.height = image.height;
    this.left = left;
    this.scale = scale;
    this.begin = view.begin;
    this.columnTime = view.length / (image.width - left);
    this.colours = colours;
    this.taskPixel = taskPixel;
    this.isStripe = Uint8Array.from(
      { length: image.width + image.height },
      (_, diagonal) => Math.floor(diagonal / scale) % STRIPE_PITCH === 0,
    );
  }

  fill(x, top, bottom, pixel, columns = 1) {
    const { pixels, width } = this;
    const end = Math.min(bottom, this.height) * width;
    for (let at = Math.max(top, 0) * width + x; at < end; at += width) {
      for (let i = 0; i < columns; i++) pixels[at + i] = pixel;
    }
  }

  /** The two causes slant in opposite ways, for readers who cannot tell their colours apart. */
  hatch(x, top, bottom, state) {
    const { colours } = this;
    const isData = state === DATA;
    const ground = isData ? colours.data : colours.scheduler;
    const stripe = isData ? colours.dataStripe : colours.schedulerStripe;
    const phase = isData ? this.width - x : x;
    for (let y = Math.max(top, 0); y < Math.min(bottom, this.height); y++) {
      this.pixels[y * this.width + x] = this.isStripe[phase + y] ? stripe : ground;
    }
  }

  paintSegment(track, index, x, top, bottom, columns = 1) {
    const state = track.states[index];
    if (state === BUSY) this.fill(x, top, bottom, this.taskPixel(track, index), columns);
    else if (state === COPY) this.fill(x, top, bottom, this.colours.copy, columns);
    else if (state === NO_TASK) this.fill(x, top, bottom, this.colours.noTask, columns);
    else for (let i = 0; i < columns; i++) this.hatch(x + i, top, bottom, state);
  }

  /** Stacks the states by their shares of the column. The work has the colour of one of its tasks,
   * drawn by time, so that each kernel colours its share of the columns. */
  paintMixture(track, from, to, first, last, x, top, bottom) {
    const dither = DITHER[x & (DITHER.length - 1)];
    let reached = 0;
    let floor = bottom;
    for (let state = BUSY; state <= COPY && floor > top; state++) {
      const before = track.timeBefore(state, from, first);
      const time = track.timeBefore(state, to, last) - before;
      if (time <= 0) continue;
      reached += (time / (to - from)) * (bottom - top);
      const ceiling = Math.max(top, bottom - Math.floor(reached + dither));
      if (ceiling === floor) continue;
      if (state === BUSY) {
        const sample = lastAtMost(track.sums[BUSY], before + time * dither, first, last);
        this.fill(x, ceiling, floor, this.taskPixel(track, sample));
      } else if (state === COPY) {
        this.fill(x, ceiling, floor, this.colours.copy);
      } else {
        this.hatch(x, ceiling, floor, state);
      }
      floor = ceiling;
    }
    if (floor > top) this.fill(x, top, floor, this.colours.noTask);
  }

  /** Returns the segments of work that are wide enough for a label. */
  paintTrack(track, top, bottom, underline) {
    const { edges, states, count } = track;
    const wide = [];
    let first = track.indexAt(this.begin);
    let shown = -1;
    for (let x = this.left, columns = 1; x < this.width && count > 0; x += columns) {
      const from = this.begin + (x - this.left) * this.columnTime;
      const to = Math.min(from + this.columnTime, edges[count]);
      if (from >= to) break;
      const last = track.indexAt(to, first);
      // The inside of a wide segment is painted at once.
      const inside = last === shown ? Math.floor((edges[last + 1] - from) / this.columnTime) : 1;
      columns = first === last ? clamp(inside, 1, this.width - x) : 1;
      if (last - first > 1) {
        this.paintMixture(track, from, to, first, last, x, top, bottom);
      } else {
        const index = edges[last] - from > to - edges[last] ? first : last;
        const isNewWork = index !== shown && (states[index] === BUSY || states[index] === COPY);
        const width = (edges[index + 1] - edges[index]) / this.columnTime / this.scale;
        if (isNewWork && width >= NARROWEST_LABELLED) wide.push(index);
        if (!isNewWork || width < NARROWEST_OUTLINED || x === this.left) {
          this.paintSegment(track, index, x, top, bottom, columns);
        }
        shown = index;
      }
      if (track.timeBefore(CRITICAL, to, last) > track.timeBefore(CRITICAL, from, first)) {
        this.fill(x, bottom - underline, bottom, this.colours.ink, columns);
      }
      first = last;
    }
    return wide;
  }
}
