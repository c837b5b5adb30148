// Colours. A kernel has the same one in every run. Red and yellow are kept for idle time.

const KERNEL_COLOURS = [
  "#5b93e0",
  "#3dbd9b",
  "#b085e6",
  "#93c654",
  "#55c6e8",
  "#e48bc8",
  "#b99770",
  "#8088f0",
  "#4ea565",
  "#a6b9d8",
  "#c6bd62",
  "#3a9fae",
];
const INK_ON_KERNELS = "#0d1420";
const FADED_SHARE = 0.16;

const channelsOf = (hex) => [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
const pixelOf = (channels) => new Uint32Array(Uint8Array.of(...channels, 255).buffer)[0];

/** Ranks the kernels by their time in all the runs, so that the costliest get distinct colours. */
function rankKernels(runs) {
  const totals = new Map();
  for (const { kernel, total } of runs.flatMap((run) => run.figures.kernels)) {
    totals.set(kernel, (totals.get(kernel) ?? 0) + total);
  }
  const names = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  return new Map(names.map((name, rank) => [name, rank]));
}

class Palette {
  constructor(runs) {
    this.ranks = rankKernels(runs);
    this.readTheme();
  }

  readTheme() {
    const style = getComputedStyle(document.body);
    const colour = (name) => style.getPropertyValue(`--${name}`).trim();
    const pixel = (name) => pixelOf(channelsOf(colour(name)));
    this.font = `11px ${style.fontFamily}`;
    this.card = colour("card");
    this.ink = colour("ink");
    this.faint = colour("faint");
    this.rule = colour("rule");
    this.accent = colour("accent");
    this.pixels = {
      card: pixel("card"),
      ink: pixel("ink"),
      noTask: pixel("no-task"),
      data: pixel("data"),
      dataStripe: pixel("data-stripe"),
      scheduler: pixel("scheduler"),
      schedulerStripe: pixel("scheduler-stripe"),
      copy: pixel("copy"),
    };
    const ground = channelsOf(colour("no-task"));
    const fade = (channel, i) => ground[i] + FADED_SHARE * (channel - ground[i]);
    this.kernelPixels = KERNEL_COLOURS.map((hex) => pixelOf(channelsOf(hex)));
    this.fadedPixels = KERNEL_COLOURS.map((hex) => pixelOf(channelsOf(hex).map(fade)));
  }

  indexOf(kernel) {
    return (this.ranks.get(kernel) ?? 0) % KERNEL_COLOURS.length;
  }

  swatch(kernel) {
    const made = element("span", "swatch");
    made.style.background = KERNEL_COLOURS[this.indexOf(kernel)];
    return made;
  }
}
