"""Record the README's tour of the real page into docs/tour.gif: python -m scripts.make_tour

It needs what `scripts/test` sets up, and ffmpeg. Each frame is a screenshot, so a slow machine makes the same tour.
"""

import subprocess
import tempfile
from pathlib import Path

from playwright.sync_api import Locator, Page, expect

from tests.support.app import running_app
from tests.support.browser import Visit, chromium
from tests.support.cases import ROOT

TOUR = ROOT / "docs" / "tour.gif"
RESPONSE = ROOT / "docs" / "guides" / "inputs" / "empty-response.json"
POINTER_FRAMES = 6
POINTER_SECONDS = 0.05

# A screenshot holds no pointer, so the page is given one.
DRAW_POINTER = """([x, y]) => {
  window.pointer ??= document.body.appendChild(document.createElement("div"));
  pointer.style.cssText = `position: fixed; left: ${x - 11}px; top: ${y - 11}px; width: 22px; height: 22px;
    z-index: 999; border: 2px solid #111; border-radius: 50%; background: #fbbf2480; pointer-events: none`;
}"""


class Film:
    def __init__(self, page: Page, folder: Path) -> None:
        self._page = page
        self._folder = folder
        self._pointer = (640.0, 30.0)
        self._frames: list[tuple[str, float]] = []

    def shoot(self, seconds: float) -> None:
        name = f"{len(self._frames)}.png"
        self._frames.append((name, seconds))
        self._page.screenshot(path=self._folder / name)

    def hold(self, seconds: float) -> None:
        self._page.wait_for_timeout(1_500)  # for the panes to finish scrolling
        self.shoot(seconds)

    def click(self, target: Locator) -> None:
        box = target.bounding_box()
        assert box
        (x, y) = self._pointer
        self._pointer = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        for frame in range(1, POINTER_FRAMES + 1):
            left = (1 - frame / POINTER_FRAMES) ** 2
            place = [end + (start - end) * left for start, end in zip((x, y), self._pointer, strict=True)]
            self._page.evaluate(DRAW_POINTER, place)
            self.shoot(POINTER_SECONDS)
        target.click()

    def save(self, path: Path) -> None:
        frames = [*self._frames, (self._frames[-1][0], 0.04)]  # ffmpeg ignores the last frame's duration
        (self._folder / "frames").write_text("".join(f"file {name}\nduration {seconds}\n" for name, seconds in frames))
        palette = "split[a][b];[a]palettegen[colours];[b][colours]paletteuse=dither=none:diff_mode=rectangle"
        command = ["ffmpeg", "-v", "error", "-y", "-f", "concat", "-i", "frames", "-vf", palette, "-fps_mode", "vfr"]
        subprocess.run([*command, str(path)], cwd=self._folder, check=True)


def tour(visit: Visit, film: Film) -> None:
    page = visit.page
    expect(page.get_by_text("Checking this machine")).to_be_hidden(timeout=120_000)
    film.hold(2.5)
    for point in page.locator("#settle .stop").nth(1), page.locator("#settle .settles"):
        film.click(point)
        film.hold(2.5)
    film.click(page.get_by_role("listbox", name="Outline of the reasoning").get_by_role("option").nth(2))
    film.hold(2.5)

    film.click(page.get_by_role("tab", name="Paste or open"))
    film.click(visit.field("Output"))
    visit.field("Output").fill(RESPONSE.read_text(encoding="utf-8"))
    visit.field("Output").press("Control+Home")
    expect(visit.findings).to_contain_text("unclosed-reasoning")
    film.hold(3)


if __name__ == "__main__":
    with running_app() as app, chromium() as browser, tempfile.TemporaryDirectory() as folder:
        page = browser.new_page(viewport={"width": 1280, "height": 900}, color_scheme="light")
        film = Film(page, Path(folder))
        tour(Visit(page, app.url), film)
        film.save(TOUR)
    print(f"Wrote {TOUR}: {TOUR.stat().st_size / 1e6:.1f} MB")
