// What all the charts show: one stretch of time, and the reader's choices.

const SHORTEST_VIEW = 10;

class View {
  constructor(span, draw) {
    this.span = Math.max(span, SHORTEST_VIEW);
    this.begin = 0;
    this.end = this.span;
    this.width = 0; // of the charts, in CSS pixels
    this.gutter = 0; // the part of that which the lanes' labels take
    this.selection = null;
    this.marked = null; // the ends of a range that is being dragged out
    this.kernel = null; // the name of the only one that is not faded
    this.onlyCritical = false;
    this.draw = draw;
    this.isDrawDue = false;
  }

  get length() {
    return this.end - this.begin;
  }

  timeAt(x) {
    return this.begin + ((x - this.gutter) / (this.width - this.gutter)) * this.length;
  }

  xOf(time) {
    return this.gutter + ((time - this.begin) / this.length) * (this.width - this.gutter);
  }

  /** Draws once before the next frame, however many changes come. */
  redraw() {
    if (this.isDrawDue) return;
    this.isDrawDue = true;
    requestAnimationFrame(() => {
      this.isDrawDue = false;
      this.draw();
    });
  }

  /** A double cannot tell nanoseconds apart late in a run of months. */
  possibleLength(length) {
    return clamp(length, Math.max(SHORTEST_VIEW, this.span * 1e-12), this.span);
  }

  show(begin, length) {
    const shown = this.possibleLength(length);
    this.begin = clamp(begin, 0, this.span - shown);
    this.end = this.begin + shown;
    this.redraw();
  }

  /** `fixed` stays where it is on the screen. */
  zoom(factor, fixed) {
    const length = this.possibleLength(this.length / factor);
    this.show(fixed - ((fixed - this.begin) / this.length) * length, length);
  }

  pan(share) {
    this.show(this.begin + share * this.length, this.length);
  }

  centre(time, length) {
    this.show(time - this.possibleLength(length) / 2, length);
  }
}
