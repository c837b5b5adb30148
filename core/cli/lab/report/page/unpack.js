// Reads what pack.c and page.c wrote.

const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

function decodeBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

function bytesIn(record, className) {
  const pieces = [...record.getElementsByClassName(className)].map((piece) =>
    decodeBase64(piece.textContent),
  );
  const bytes = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let filled = 0;
  for (const piece of pieces) {
    bytes.set(piece, filled);
    filled += piece.length;
  }
  return bytes;
}

class Reader {
  constructor(bytes, at = 0) {
    this.bytes = bytes;
    this.at = at;
  }

  number() {
    let value = 0;
    for (let scale = 1; this.at < this.bytes.length; scale *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw new Error("its data ends too soon");
  }

  difference() {
    const value = this.number();
    return value % 2 ? -(value + 1) / 2 : value / 2;
  }

  skipText() {
    const size = this.number();
    this.at += size;
    return size;
  }

  text() {
    const size = this.skipText();
    return utf8.decode(this.bytes.subarray(this.at - size, this.at));
  }

  list(readOne) {
    return Array.from({ length: this.number() }, readOne);
  }
}

function readTasks(reader) {
  const count = reader.number();
  const tasks = {
    count,
    predecessors: new Uint32Array(reader.number()),
    firstPredecessors: new Uint32Array(count + 1),
    ids: new Float64Array(count),
    kernels: new Uint32Array(count),
    blocks: new Uint32Array(count),
    priorities: new Int32Array(count),
    statuses: new Uint8Array(count),
    runTimes: new Float64Array(count),
    waits: new Float64Array(count),
    nameOffsets: new Uint32Array(count),
    isCritical: new Uint8Array(count),
  };
  let id = 0;
  let edge = 0;
  for (let task = 0; task < count; task++) {
    id += reader.difference();
    tasks.ids[task] = id;
    tasks.kernels[task] = reader.number();
    tasks.blocks[task] = reader.number();
    tasks.priorities[task] = reader.difference();
    tasks.statuses[task] = reader.number();
    tasks.runTimes[task] = reader.number();
    tasks.waits[task] = reader.number();
    tasks.nameOffsets[task] = reader.at;
    reader.skipText();
    for (let left = reader.number(); left > 0; left--) {
      tasks.predecessors[edge++] = task - reader.number();
    }
    tasks.firstPredecessors[task + 1] = edge;
  }
  return tasks;
}

function readTrack(reader, tasks) {
  const track = new Track(reader.number());
  let subject = 0;
  for (let i = 0; i < track.count; i++) {
    const state = reader.number();
    track.states[i] = state;
    track.edges[i + 1] = track.edges[i] + reader.number();
    if (state !== NO_TASK && state !== SCHEDULER) subject += reader.difference();
    track.subjects[i] = subject;
  }
  track.noteKernels(tasks.kernels);
  track.accumulate(tasks.isCritical);
  return track;
}

/** Such as "cpu0 core 3", for each lane. A driver goes by its device's name. */
function nameLanes(lanes) {
  const alike = new Map();
  for (const lane of lanes) {
    lane.drives = lane.engine === "driver";
    const kind = lane.drives ? lane.device : `${lane.device} ${lane.engine}`;
    if (!alike.has(kind)) alike.set(kind, []);
    alike.get(kind).push(lane);
  }
  for (const [kind, group] of alike) {
    group.forEach((lane, index) => {
      const number = group.length > 1 ? ` ${index}` : "";
      lane.name = kind + number;
      lane.label = lane.isWorker ? lane.name : lane.engine + number;
    });
  }
}

class Run {
  constructor(record) {
    this.figures = JSON.parse(utf8.decode(bytesIn(record, "figures")));
    this.bytes = bytesIn(record, "packed");
    const reader = new Reader(this.bytes);
    this.span = reader.number();
    this.kernelNames = reader.list(() => reader.text());
    this.statusNames = reader.list(() => reader.text());
    this.tasks = readTasks(reader);
    this.criticalTasks = Uint32Array.from(reader.list(() => reader.number()));
    for (const task of this.criticalTasks) this.tasks.isCritical[task] = 1;
    const label = "critical path";
    this.criticalLane = { label, name: label, track: readTrack(reader, this.tasks) };
    this.lanes = reader.list((_, index) => ({
      index,
      device: reader.text(),
      engine: reader.text(),
      worker: reader.number(),
      track: readTrack(reader, this.tasks),
      isWorker: index < this.figures.workers.length,
    }));
    nameLanes(this.lanes);
    this.placeTasks();
  }

  /** Finds each task's first segment, on an engine's lane if it has one. */
  placeTasks() {
    const { count } = this.tasks;
    this.taskLanes = new Int32Array(count).fill(-1);
    this.taskBegins = new Float64Array(count).fill(Infinity);
    this.taskEnds = new Float64Array(count);
    for (const { index, track } of this.lanes) {
      for (let i = 0; i < track.count; i++) {
        if (track.states[i] !== BUSY) continue;
        const task = track.subjects[i];
        this.taskEnds[task] = Math.max(this.taskEnds[task], track.edges[i + 1]);
        if (track.edges[i] > this.taskBegins[task]) continue;
        this.taskBegins[task] = track.edges[i];
        this.taskLanes[task] = index;
      }
    }
  }

  ran(task) {
    return this.taskLanes[task] >= 0;
  }

  kernelName(task) {
    return this.kernelNames[this.tasks.kernels[task]];
  }

  /** Its own name, or "". */
  taskName(task) {
    return new Reader(this.bytes, this.tasks.nameOffsets[task]).text();
  }

  taskTitle(task) {
    return this.taskName(task) || `${this.kernelName(task)} #${this.tasks.ids[task]}`;
  }

  predecessorsOf(task) {
    const { predecessors, firstPredecessors } = this.tasks;
    return predecessors.subarray(firstPredecessors[task], firstPredecessors[task + 1]);
  }

  successorsOf(task) {
    const { predecessors, firstPredecessors, count } = this.tasks;
    const found = [];
    let edge = predecessors.indexOf(task, firstPredecessors[task]);
    for (; edge >= 0; edge = predecessors.indexOf(task, edge + 1)) {
      found.push(lastAtMost(firstPredecessors, edge, task, count - 1));
    }
    return found;
  }

  /** The task with this id, or the first after `after` whose name or kernel has this text; or -1. */
  find(text, after) {
    const { count, ids, kernels } = this.tasks;
    const withId = /^#?\d+$/.test(text) ? ids.indexOf(Number(text.replace("#", ""))) : -1;
    if (withId >= 0) return withId;
    const kernelMatches = this.kernelNames.map((name) => name.includes(text));
    for (let step = 1; step <= count; step++) {
      const task = (after + step) % count;
      const isNamed = this.bytes[this.tasks.nameOffsets[task]] !== 0;
      if (kernelMatches[kernels[task]] || (isNamed && this.taskName(task).includes(text))) {
        return task;
      }
    }
    return -1;
  }
}
