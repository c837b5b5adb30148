// The tooltip, and the selected task with its panel.

const MOST_LISTED_TASKS = 8;
const IDLE_TITLES = {
  [NO_TASK]: "No ready task",
  [DATA]: "Waiting for data",
  [SCHEDULER]: "Scheduler: a task was ready",
};

/** Rows that are not pairs are left out. */
function factList(rows) {
  const items = rows
    .filter(Array.isArray)
    .flatMap(([term, value]) => [element("dt", "", term), element("dd", "", value)]);
  return element("dl", "", ...items);
}

function describeTask({ run, palette }, task) {
  const { tasks } = run;
  const ran = run.ran(task);
  const status = tasks.statuses[task];
  const title = [palette.swatch(run.kernelName(task)), nameElement(run.taskTitle(task))];
  if (tasks.isCritical[task]) title.push(element("span", "badge", "critical path"));
  const facts = factList([
    ["Id", String(tasks.ids[task])],
    ["Kernel", nameElement(run.kernelName(task))],
    ["Ran on", ran ? nameElement(run.lanes[run.taskLanes[task]].name) : "no worker"],
    ran && ["Run time", formatDuration(tasks.runTimes[task])],
    ran && ["When", formatRange(run.taskBegins[task], run.taskEnds[task])],
    ran && ["Wait once ready", formatDuration(tasks.waits[task])],
    tasks.blocks[task] > 1 && ["Blocks", formatCount(tasks.blocks[task])],
    tasks.priorities[task] !== 0 && ["Priority", String(tasks.priorities[task])],
    status !== 0 && ["Outcome", run.statusNames[status] ?? `status ${status}`],
  ]);
  return [element("h3", "", ...title), facts];
}

/** Null where there is nothing to say. */
function describeSegment(chart, { lane, index }) {
  const { states, subjects, edges } = lane.track;
  const state = states[index];
  if (state === BUSY) return describeTask(chart, subjects[index]);
  if (state === NO_TASK && !lane.isWorker) return null;
  const title = state === COPY ? `Copy of ${formatBytes(subjects[index])}` : IDLE_TITLES[state];
  const facts = factList([
    ["On", nameElement(lane.name)],
    state === DATA && ["For", nameElement(chart.run.taskTitle(subjects[index]))],
    ["Took", formatDuration(edges[index + 1] - edges[index])],
    ["When", formatRange(edges[index], edges[index + 1])],
  ]);
  return [element("h3", "", title), facts];
}

/** Null hides it. */
function showTooltip(content, pointer) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !content;
  if (!content) return;
  tooltip.replaceChildren(...content);
  const place = (at, size, room) => Math.max(0, at + size + 18 > room ? at - size - 10 : at + 14);
  const { clientWidth, clientHeight } = document.documentElement;
  tooltip.style.left = `${place(pointer.clientX, tooltip.offsetWidth, clientWidth)}px`;
  tooltip.style.top = `${place(pointer.clientY, tooltip.offsetHeight, clientHeight)}px`;
}

function taskButtons(chart, heading, tasks) {
  if (tasks.length === 0) return "";
  const buttons = Array.from(tasks.slice(0, MOST_LISTED_TASKS), (task) =>
    button(() => goToTask(chart, task), nameElement(chart.run.taskTitle(task))),
  );
  const rest = tasks.length - buttons.length;
  const more = rest ? element("span", "faint", `and ${formatCount(rest)} more`) : "";
  return element("div", "group", element("span", "faint", heading), ...buttons, more);
}

function dropSelection(view) {
  view.selection = null;
  byId("selection").hidden = true;
  view.redraw();
}

/** `index` is the task's segment on `lane`. A task that never ran has neither. */
function selectTask(chart, task, lane, index) {
  const { run, view } = chart;
  const predecessors = run.predecessorsOf(task);
  const successors = run.successorsOf(task);
  const [begin, end] = lane ? lane.track.edges.subarray(index, index + 2) : [];
  view.selection = { chart, task, lane, index, begin, end, predecessors, successors };
  const close = button(() => dropSelection(view), "×");
  close.setAttribute("aria-label", "Drop the selection");
  byId("selection").replaceChildren(
    close,
    ...describeTask(chart, task),
    taskButtons(chart, "Predecessors", predecessors),
    taskButtons(chart, "Successors", successors),
  );
  byId("selection").hidden = false;
  view.redraw();
}

/** Selects a run, and brings it into sight. */
function goToSegment(chart, lane, index) {
  const { view } = chart;
  const task = lane.track.subjects[index];
  selectTask(chart, task, lane, index);
  const { begin, end } = view.selection;
  if (end <= view.begin || begin >= view.end) view.centre(begin, view.length);
  chart.reveal(chart.rowsByLane.get(lane) ?? chart.rowOf(task));
}

function goToTask(chart, task) {
  const { run } = chart;
  // The button that led here is about to go, and the keys must still work.
  if (byId("selection").contains(document.activeElement)) chart.scroller.focus();
  if (!run.ran(task)) return selectTask(chart, task);
  const lane = run.lanes[run.taskLanes[task]];
  const { track } = lane;
  // Runs that took no time share their edges.
  let index = track.indexAt(run.taskBegins[task]);
  while (index > 0 && (track.states[index] !== BUSY || track.subjects[index] !== task)) index--;
  goToSegment(chart, lane, index);
}
