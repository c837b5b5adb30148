// What one lane did at every moment. Times are nanoseconds since its run began.

// As lane_state in analysis.h.
const BUSY = 0;
const NO_TASK = 1;
const DATA = 2;
const SCHEDULER = 3;
const COPY = 4;
// A measure like those states: busy with a task of the critical path.
const CRITICAL = 5;

/** The last index from `low` to `high` whose value is at most `wanted`, or else `low`. */
function lastAtMost(sorted, wanted, low, high) {
  let first = low;
  let last = high;
  while (first < last) {
    const middle = (first + last + 1) >>> 1;
    if (sorted[middle] <= wanted) first = middle;
    else last = middle - 1;
  }
  return first;
}

/** Segment i lasts from edges[i] to edges[i + 1]. */
class Track {
  constructor(count) {
    this.count = count;
    this.edges = new Float64Array(count + 1);
    this.states = new Uint8Array(count);
    this.subjects = new Float64Array(count);
    this.kernels = new Uint32Array(count);
    // For each measure that occurs, its time before each edge. Any stretch then costs two searches.
    this.sums = new Array(CRITICAL + 1).fill(null);
  }

  /** A lane's tasks lie far apart among all tasks, so asking them would miss the cache. */
  noteKernels(ofTasks) {
    for (let i = 0; i < this.count; i++) {
      if (this.states[i] === BUSY) this.kernels[i] = ofTasks[this.subjects[i]];
    }
  }

  accumulate(isCritical) {
    const { count, edges, states, subjects } = this;
    for (const measure of [BUSY, DATA, SCHEDULER, COPY, CRITICAL]) {
      const state = measure === CRITICAL ? BUSY : measure;
      if (!states.includes(state)) continue;
      const sums = new Float64Array(count + 1);
      for (let i = 0; i < count; i++) {
        const counts = states[i] === state && (measure === state || isCritical[subjects[i]]);
        sums[i + 1] = sums[i] + (counts ? edges[i + 1] - edges[i] : 0);
      }
      if (sums[count] > 0) this.sums[measure] = sums;
    }
  }

  /** The segment at a time, which is `from` or a later one. It is quick if that is near. */
  indexAt(time, from = 0) {
    let reach = 1;
    while (from + reach < this.count && this.edges[from + reach] <= time) reach *= 4;
    return lastAtMost(this.edges, time, from, Math.min(from + reach, this.count) - 1);
  }

  /** `index` is the segment at that time. */
  timeBefore(measure, time, index) {
    const sums = this.sums[measure];
    return sums ? Math.min(sums[index] + time - this.edges[index], sums[index + 1]) : 0;
  }

  /** The first run from `index` on, in a direction, or -1. */
  runFrom(index, direction) {
    for (let i = index; i >= 0 && i < this.count; i += direction) {
      if (this.states[i] === BUSY) return i;
    }
    return -1;
  }

  /** The run that is closest to a time, or -1. */
  runNear(time) {
    const index = this.indexAt(time);
    const before = this.runFrom(index, -1);
    const after = this.runFrom(index, 1);
    if (before < 0 || after < 0) return Math.max(before, after);
    return time - this.edges[before + 1] < this.edges[after] - time ? before : after;
  }
}
