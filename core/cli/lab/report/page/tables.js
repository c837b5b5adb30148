// The figures, as tables. Their times are in seconds, as `heddle report --json` prints them.

const FIRST_ROWS = 80;
const MORE_ROWS = 1000;

const TIME_PARTS = [
  ["busy", "Busy", (figures) => figures.busy],
  ["data", "Waiting for data", (figures) => figures.idle.waiting_for_data],
  ["scheduler", "Scheduler", (figures) => figures.idle.scheduler],
  ["no-task", "No ready task", (figures) => figures.idle.no_ready_task],
];

const swatched = (className, text) => [element("span", `swatch ${className}`), text];
const timeHeadings = () => ["", ...TIME_PARTS.map(([name, heading]) => swatched(name, heading))];

/** A cell is a string, an element, or a list of those. */
function tableRow(cells, className = "", tag = "td") {
  return element("tr", className, ...cells.map((cell) => element(tag, "", ...[cell].flat())));
}

/** `rowsOf` gives an item's rows. A long list comes in parts, on request. */
function fillTable(table, headings, items, rowsOf) {
  const body = element("tbody");
  table.replaceChildren(element("thead", "", tableRow(headings, "", "th")), body);
  const add = (from, count) => {
    const to = Math.min(from + count, items.length);
    for (let i = from; i < to; i++) body.append(...[rowsOf(items[i], i)].flat());
    if (to === items.length) return;
    const showMore = () => {
      body.lastChild.remove();
      add(to, MORE_ROWS);
    };
    body.append(tableRow([button(showMore, `Show more (${formatCount(items.length - to)} left)`)]));
  };
  add(0, FIRST_ROWS);
}

/** `parts` are pairs of a class and a share. */
function bar(parts) {
  const pieces = parts.map(([className, share]) => {
    const piece = element("span", className);
    piece.style.width = `${100 * (share || 0)}%`;
    return piece;
  });
  return element("span", "bar", ...pieces);
}

function timeCells(figures, format) {
  const times = TIME_PARTS.map(([, , timeOf]) => timeOf(figures));
  const whole = times.reduce((sum, time) => sum + time);
  const shares = TIME_PARTS.map(([className], i) => [className, times[i] / whole]);
  return [bar(shares), ...times.map((time) => format(time, whole))];
}

/** Its scheduler, and what the reader must know before trusting it. */
function runTitle({ figures, number }, namesMachine = false) {
  const machine = figures.simulated_machine;
  const badge = (text, className = "") => element("span", `badge ${className}`, ...text);
  const title = [element("span", "faint", `${number} `), nameElement(figures.scheduler ?? "")];
  if (machine !== null) {
    title.push(badge(namesMachine ? ["simulated on ", nameElement(machine)] : ["simulated"]));
  }
  if (figures.cut_off) title.push(badge(["cut off"], "warning"));
  if (figures.unsuccessful_tasks) {
    title.push(badge([`${formatCount(figures.unsuccessful_tasks)} unsuccessful`], "warning"));
  }
  return title;
}

function fillComparison(runs) {
  const whole = runs.filter(({ figures }) => !figures.cut_off && figures.makespan > 0);
  const best = Math.min(...whole.map(({ figures }) => figures.makespan));
  const ratio = (run) =>
    whole.includes(run) ? `${(run.figures.makespan / best).toFixed(2)}×` : "–";
  const ifSeveral = (cell) => (runs.length > 1 ? [cell] : []);
  const headings = ["Run", "Makespan", ...ifSeveral("To best"), "Critical path", "Moved"];
  fillTable(byId("comparison"), [...headings, ...timeHeadings()], runs, (run) =>
    tableRow([
      runTitle(run),
      element("b", "", formatSeconds(run.figures.makespan)),
      ...ifSeveral(ratio(run)),
      formatSeconds(run.figures.critical_path),
      formatBytes(run.figures.bytes_moved),
      ...timeCells(run.figures, formatShare),
    ]),
  );
}

function fillKernels({ figures }, palette) {
  const whole = figures.kernels.reduce((sum, { total }) => sum + total, 0);
  const cells = ({ tasks, total, mean, min, max }) => [
    formatCount(tasks),
    formatShare(total, whole),
    ...[total, mean, min, max].map(formatSeconds),
  ];
  const hasDevices = new Set(figures.workers.map(({ device }) => device)).size > 1;
  const headings = ["Kernel", "Tasks", "Share", "Total", "Mean", "Min", "Max"];
  fillTable(byId("kernels"), headings, figures.kernels, (kernel) => [
    tableRow([[palette.swatch(kernel.kernel), nameElement(kernel.kernel)], ...cells(kernel)]),
    ...(hasDevices ? kernel.devices : []).map((part) =>
      tableRow([nameElement(part.device), ...cells(part)], "part"),
    ),
  ]);
}

function fillWorkers({ figures, lanes }) {
  const headings = ["Worker", "Tasks", ...timeHeadings()];
  fillTable(byId("workers"), headings, [figures, ...figures.workers], (worker, i) =>
    tableRow(
      [
        i ? nameElement(lanes[i - 1].name) : "All",
        formatCount(worker.tasks),
        ...timeCells(worker, formatSeconds),
      ],
      i ? "" : "total",
    ),
  );
}

function fillCopies({ figures }) {
  byId("copies-section").hidden = figures.copies.length === 0;
  fillTable(byId("copies"), ["Lane", "Copies", "Moved", "Time", "Rate"], figures.copies, (lane) =>
    tableRow([
      nameElement(`${lane.device} ${lane.engine}`),
      formatCount(lane.copies),
      formatBytes(lane.bytes),
      formatSeconds(lane.time),
      lane.time > 0 ? `${formatBytes(lane.bytes / lane.time)}/s` : "–",
    ]),
  );
}

function fillTables(runs, palette) {
  const tabs = runs.map((run) => button(() => choose(run), ...runTitle(run)));
  const choose = (run) => {
    for (const [i, tab] of tabs.entries()) tab.setAttribute("aria-pressed", runs[i] === run);
    fillKernels(run, palette);
    fillWorkers(run);
    fillCopies(run);
  };
  byId("run-tabs").append(...tabs);
  byId("run-tabs").hidden = runs.length === 1;
  fillComparison(runs);
  choose(runs[0]);
}
