export const pixelsToEnd = ({ scrollTop, scrollHeight, clientHeight }) => scrollHeight - scrollTop - clientHeight;

export const isAtEnd = (element) => pixelsToEnd(element) < 8;

// Keeps a scrolling element at the end of a stream, until the user scrolls away from it.
export class Follower {
  following = true;
  #element;
  #lastTop = 0;

  constructor(element) {
    this.#element = element;
    element.addEventListener("scroll", () => this.#notice(), { passive: true });
  }

  #notice() {
    const { scrollTop } = this.#element;
    if (isAtEnd(this.#element)) this.following = true;
    else if (scrollTop < this.#lastTop) this.following = false;
    this.#lastTop = scrollTop;
  }

  restart() {
    this.following = true;
    this.#element.scrollTop = this.#lastTop = 0;
  }

  // Whether to stay at the end. Call it before the content grows, so that a scroll whose event is pending counts.
  holdsEnd() {
    this.#notice();
    return this.following;
  }

  toEnd() {
    this.#element.scrollTop = this.#element.scrollHeight;
    this.#lastTop = this.#element.scrollTop;
  }
}
