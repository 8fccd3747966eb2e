import { button, h } from "../dom.js";
import { isAtEnd } from "../follow.js";
import { inked } from "../panes/ink.js";
import { firstWhere, overlapping } from "../search.js";
import { number } from "../text.js";

// A page is a group of blocks, and ends at whichever limit comes first. The browser skips laying out unseen pages.
const [PAGE_BLOCKS, PAGE_LETTERS] = [24, 4000];
const BLOCKS_A_FRAME = 5000;
const FAR_ABOVE = 3; // window heights; the browser still lays out a page that is nearer
const [LINE_LETTERS, LINE_HEIGHT] = [90, 22]; // to guess the height of a page that was never in sight

// A pane's whole text, in blocks. Each starts as plain text, and takes its Markdown once its page is nearly in sight.
export class Pages {
  /** @type {any[]} */ blocks = [];
  onRender = () => {};
  /** @type {any[]} */ #pages = [];
  /** @type {Fold[]} */ #folds = [];
  /** @type {any[]} */ #awake = [];
  #rendered = new Set(); // the pages that hold Markdown
  #raw = false;
  #rest = 0;
  #height = 0; // cached, since reading it forces a layout
  #nearing;

  /** @param {Store} store @param {Host} host @param {"reasoning" | "answer"} role */
  constructor(store, host, role, body) {
    this.store = store;
    this.host = host;
    this.role = role;
    this.body = body;
    const near = (entries) => this.#renderInPlace(entries.flatMap((each) => (each.isIntersecting ? each.target : [])));
    this.#nearing = new IntersectionObserver(near, { root: body, rootMargin: "100% 0px" });
    new ResizeObserver(() => (this.#height = body.clientHeight)).observe(body);
  }

  // Sets the folds. Returns the index of the first block that must be redrawn, or Infinity if there is none.
  /** @param {Fold[]} folds */
  foldAs(folds) {
    const [before, after] = [this.#folds, [...folds]];
    this.#folds = after;
    let same = 0;
    while (same < after.length && String(before[same]) === String(after[same])) same++;
    return Math.min(before[same]?.[0] ?? Infinity, after[same]?.[0] ?? Infinity);
  }

  drawFrom(first, toEnd) {
    if (toEnd) this.#unrenderPassed();
    const pagesBefore = this.#pages.length;
    this.#cutAt(first);
    const [rows, kept] = [this.store.list(this.role), this.#pages.length];
    for (const row of rows.slice(this.blocks.length, this.blocks.length + BLOCKS_A_FRAME)) this.#add(row);
    const touched = this.#pages.slice(Math.max(kept - 1, 0));
    for (const page of touched) {
      page.style.containIntrinsicSize = `auto ${LINE_HEIGHT * (page.letters / LINE_LETTERS + page.children.length)}px`;
      this.#nearing.unobserve(page); // observing again triggers a new callback
      this.#nearing.observe(page);
    }
    if (touched[0]) this.#render(touched[0]);
    if (toEnd && touched[1]) this.#render(touched.at(-1));
    // A loop that folds brings earlier pages back into sight.
    if (toEnd && kept && kept < pagesBefore - 1) this.#wakeAbove(this.blocks.at(-1), this.#height);
    cancelAnimationFrame(this.#rest);
    if (this.blocks.length < rows.length) this.#rest = requestAnimationFrame(() => this.drawFrom(Infinity, false));
  }

  showRaw(raw) {
    this.#keepingPlace((page) => {
      this.#raw = raw;
      this.body.classList.toggle("raw", raw);
      for (const each of this.#rendered) this.#unrender(each);
      for (const each of this.#pages) this.#nearing.observe(each);
      if (page) this.#render(page);
    });
  }

  // Prepares a block to be scrolled to: unfolds it, and renders the pages just above it.
  open(block) {
    const page = block.parentElement;
    if (page.classList.contains("folded") && !this.#raw) page.opener.click();
    this.#wakeAbove(block, this.#height / 2);
  }

  // Renders `enough` pixels of pages above a block now. Otherwise they would grow later and push it out of view.
  #wakeAbove(block, enough) {
    const [page, wasAwake] = [block.parentElement, this.#awake];
    this.#awake = [];
    for (let [at, above] = [this.#pages.indexOf(page), 0]; at >= 0 && above < enough; at--) {
      const each = this.#pages[at];
      if (each.classList.contains("folded") && !this.#raw) continue;
      each.classList.add("awake");
      this.#awake.push(each);
      this.#render(each);
      // Estimate one line for each block. Measuring would force a layout for each page.
      above += LINE_HEIGHT * (each === page ? [...page.children].indexOf(block) : each.children.length);
    }
    for (const each of wasAwake) each.classList.toggle("awake", this.#awake.includes(each));
  }

  #cutAt(first) {
    while (this.#pages.at(-1)?.first >= first) {
      const page = this.#pages.pop();
      this.#nearing.unobserve(page);
      this.#rendered.delete(page);
      page.remove();
    }
    const last = this.#pages.at(-1);
    for (const block of this.blocks.splice(first)) {
      block.opener?.remove();
      if (block.parentElement !== last) continue;
      block.remove();
      last.letters -= block.source.length;
    }
  }

  /** @param {Block} row */
  #add(row) {
    const index = this.blocks.length;
    const block = Object.assign(inked(h("div.block.plain", null, row[0]), row[0], this.blocks), { row });
    const [fold] = overlapping(this.#folds, index, index + 1, 1);
    let page = this.#pages.at(-1);
    if (fold?.[0] === index) block.opener = this.body.appendChild(this.#opener(fold[2]));
    const opener = fold && this.blocks[fold[0]]?.opener;
    const isFull = !page || index - page.first >= PAGE_BLOCKS || page.letters > PAGE_LETTERS;
    if (isFull || block.opener || page.opener !== opener) {
      this.#pages.at(-2)?.classList.add("settled");
      page = h("div.page", { first: index, letters: 0, opener: block.opener ?? opener });
      page.classList.toggle("folded", page.opener?.ariaExpanded === "false");
      this.#pages.push(this.body.appendChild(page));
    }
    page.letters += row[0].length;
    this.blocks.push(page.appendChild(block));
  }

  // The button that unfolds a loop. CSS draws its label, so that the label is not part of the pane's text.
  #opener(repeats) {
    const show = (open) => {
      opener.ariaExpanded = String(open);
      opener.ariaLabel = `Said ${number(repeats)} times in a row. ${open ? "Fold" : "Show all"}`;
      for (const page of this.#pages) if (page.opener === opener) page.classList.toggle("folded", !open);
    };
    const opener = button(null, () => show(opener.ariaExpanded === "false"), { className: "copies" });
    show(false);
    return opener;
  }

  #renderInPlace(pages) {
    for (const page of pages) this.#nearing.unobserve(page);
    const changes = (page) => [...page.children].some((block) => !block.isRendered && block.row[1] !== null);
    if (!this.#raw && pages.some(changes)) this.#keepingPlace(() => pages.map((page) => this.#render(page)));
  }

  #render(page) {
    if (this.#raw) return;
    this.#rendered.add(page);
    for (const block of page.children) if (block.row[1] && !block.isRendered) setHtml(block, block.row[1]);
    const waiting = [...page.children].filter((block) => block.row[1] === false && !block.isAskedFor);
    if (waiting.length) this.#ask(page, waiting);
  }

  #unrender(page) {
    this.#rendered.delete(page);
    for (const block of page.children) if (block.isRendered) setHtml(block, null);
    this.#nearing.observe(page);
  }

  // Turns pages far above the view back into plain text, so that garbage collections stay short in a long stream.
  #unrenderPassed() {
    const far = this.body.getBoundingClientRect().top - FAR_ABOVE * innerHeight;
    const passed = [...this.#rendered]
      .filter((page) => page.classList.contains("settled") && !getSelection()?.containsNode(page, true))
      .map((page) => [page, page.getBoundingClientRect()])
      .filter(([, { height, bottom }]) => height && bottom < far);
    for (const [page, { height }] of passed) {
      page.style.containIntrinsicSize = `auto ${height}px`;
      this.body.insertBefore(page, page.nextSibling); // reinserting the page frees its layout
      this.#unrender(page);
    }
  }

  // Fetches the HTML of a page's blocks. The trace may change meanwhile, so the results are matched by text.
  async #ask(page, waiting) {
    for (const block of waiting) block.isAskedFor = true;
    const rendered = new Map(await this.host.rendered?.(this.role, page.first));
    for (const block of waiting) if (rendered.has(block.source)) block.row[1] = rendered.get(block.source);
    if (page.isConnected) this.#renderInPlace([page]);
  }

  // Runs `change` while keeping the scroll position: at the start, at the end, or on the block in the middle.
  #keepingPlace(change) {
    const { body } = this;
    const [atStart, atEnd] = [body.scrollTop === 0, isAtEnd(body)];
    const [page, block] = this.at(0.5);
    const top = block?.getBoundingClientRect().top;
    change(page);
    if (atEnd && !atStart) body.scrollTop = body.scrollHeight;
    else if (block?.offsetHeight && !atStart) {
      const moved = block.getBoundingClientRect().top - top;
      body.scrollTop += moved;
    }
    this.onRender();
  }

  // The [page, block] at a fraction of the pane's height: 0 is the top, and 1 the bottom.
  at(share) {
    const { top, height } = this.body.getBoundingClientRect();
    const isPast = (element) => element.getBoundingClientRect().bottom > top + share * height;
    const among = (all) => all[firstWhere(all.length - 1, (index) => isPast(all[index]))];
    const page = among(this.#pages.filter((each) => this.#raw || !each.classList.contains("folded")));
    return [page, page && among(page.children)];
  }
}

// The server rendered and sanitised this HTML from the text; none is ever read from a file.
function setHtml(block, html) {
  if (html) block.innerHTML = html;
  else block.textContent = block.source;
  Object.assign(block, { isRendered: Boolean(html), words: null, className: `block ${html ? "rendered" : "plain"}` });
}
