// Puts the page together.

const CUT_OFF_NOTE =
  "This record ends early. Its figures cover what was written, and its last moments may lack runs.";

function captionOf(run) {
  const { figures } = run;
  const facts = [
    `${counted(figures.tasks, "task")} on ${counted(figures.workers.length, "worker")}`,
    `makespan ${formatSeconds(figures.makespan)}`,
    `critical path ${formatSeconds(figures.critical_path)}`,
  ];
  return element(
    "div",
    "caption",
    element("h3", "", ...runTitle(run, true)),
    element("span", "faint", facts.join(", ")),
    element("span", "faint", nameElement(figures.file)),
    figures.cut_off ? element("span", "faint", CUT_OFF_NOTE) : "",
  );
}

function fillLegend(runs, view, palette) {
  const kernels = [...palette.ranks.keys()].slice(0, KERNEL_COLOURS.length);
  const press = (kernel) => {
    view.kernel = kernel === view.kernel ? null : kernel;
    for (const [i, each] of buttons.entries()) {
      each.setAttribute("aria-pressed", kernels[i] === view.kernel);
    }
    view.redraw();
  };
  const buttons = kernels.map((kernel) =>
    button(() => press(kernel), palette.swatch(kernel), nameElement(kernel)),
  );
  press(null);
  const unlisted = palette.ranks.size - kernels.length;
  const others = [...TIME_PARTS.slice(1), ["critical", "On the critical path"]];
  if (runs.some(({ figures }) => figures.copies.length)) others.unshift(["copy", "Copy"]);
  byId("legend").append(
    ...buttons,
    unlisted ? element("span", "faint", `and ${formatCount(unlisted)} more in these colours`) : "",
    ...others.map(([className, text]) => element("span", "", ...swatched(className, text))),
  );
}

function isInSight({ scroller }) {
  const { top, bottom } = scroller.getBoundingClientRect();
  return bottom > -innerHeight / 2 && top < 1.5 * innerHeight;
}

function showTimeline(runs, palette) {
  let stale = [];
  const drawStale = () => {
    const due = stale.filter(isInSight);
    stale = stale.filter((chart) => !due.includes(chart));
    for (const chart of due) chart.draw();
  };
  const view = new View(Math.max(...runs.map((run) => run.span)), () => {
    const start = performance.now();
    drawAxis(byId("axis"), view, palette);
    stale = charts;
    drawStale();
    byId("range").textContent = formatRange(view.begin, view.end);
    performance.clearMeasures("redraw");
    performance.measure("redraw", { start });
  });
  const charts = runs.map((run) => new Chart(run, view, palette));
  byId("charts").append(...charts.flatMap((chart) => [captionOf(chart.run), chart.scroller]));
  byId("engines-choice").hidden = runs.every((run) => run.lanes.every((lane) => lane.isWorker));
  const room = () => Math.max(180, Math.round((innerHeight - 340) / Math.min(runs.length, 3)));
  // Many engines would leave no room for the workers.
  byId("engines").checked = runs.every((run) => run.lanes.length * 7 <= room());
  fillLegend(runs, view, palette);
  listen(charts, view);

  const arrange = () => {
    view.gutter = Number.parseInt(getComputedStyle(document.body).getPropertyValue("--gutter"), 10);
    view.width = Math.max(byId("axis").clientWidth, 2 * view.gutter);
    view.onlyCritical = byId("only-critical").checked;
    for (const chart of charts)
      chart.arrange(room(), byId("engines").checked, byId("tall").checked);
    view.redraw();
  };
  const retheme = () => {
    palette.readTheme();
    view.redraw();
  };
  byId("tools").addEventListener("change", arrange);
  addEventListener("resize", arrange);
  // A scroll bar that comes or goes changes the width too.
  new ResizeObserver(() => requestAnimationFrame(arrange)).observe(byId("axis"));
  addEventListener("scroll", drawStale);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", retheme);
  arrange();
}

function showReport() {
  const runs = [...document.querySelectorAll(".record")].map((record, index) => {
    const run = Object.assign(new Run(record), { number: index + 1 });
    record.remove();
    return run;
  });
  const simulated = runs.filter(({ figures }) => figures.simulated_machine !== null).length;
  const kinds = [
    runs.length > simulated && counted(runs.length - simulated, "real run"),
    simulated && counted(simulated, "simulated run"),
  ];
  const palette = new Palette(runs);
  document.title = `Heddle report: ${shortened(runs.map((run) => run.figures.file).join(", "), 80)}`;
  fillTables(runs, palette);
  document.querySelector("main").hidden = false;
  showTimeline(runs, palette);
  byId("status").textContent = kinds.filter(Boolean).join(" and ");
}

try {
  showReport();
} catch (error) {
  byId("status").textContent = `This report cannot be shown: ${error.message}`;
  throw error;
}
