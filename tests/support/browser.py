"""The page, driven in Chromium or Firefox as a user would."""

import json
import os
import re
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from playground.view.assets import viewer_module
from tests.support.examples import SHORT

expect.set_options(timeout=30_000)

_FIREFOX_DOWNLOADS = tempfile.TemporaryDirectory()


def launch(playwright, name):
    """The browser that CHROMIUM or FIREFOX names, the one on PATH, or Playwright's own."""
    path = os.environ.get(name.upper()) or shutil.which(name) or shutil.which(f"{name}-esr")
    if name == "chromium":
        return playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
    channel = path and "moz-firefox"  # for a build without Playwright's patches
    return playwright.firefox.launch(executable_path=path, channel=channel, downloads_path=_FIREFOX_DOWNLOADS.name)


@contextmanager
def chromium():
    with sync_playwright() as playwright, launch(playwright, "chromium") as browser:
        yield browser


def mount_viewer(page, modules=None):
    """The viewer with no server, on a `window.store` to feed. `modules` are another checkout's store and viewer."""
    store, viewer = modules or map(viewer_module, ("store.js", "viewer.js"))
    page.evaluate(f"""async () => {{
      window.store = new (await {store}).Store();
      document.body.append((await {viewer}).Viewer(store, {{ details: async () => null }}));
    }}""")


class Visit:
    def __init__(self, page, url, login=None):
        self.page, self.errors, self.requests = page, [], []
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("request", lambda request: self.requests.append(request.url))
        self.reasoning, self.answer = page.locator("#reasoning-pane"), page.locator("#answer-pane")
        self.ribbon, self.notice = page.locator("#token-ribbon"), page.locator("#notice")
        self.status, self.findings = page.locator("#run-status"), page.locator("#findings")
        self.about, self.summary = page.locator(".about"), page.locator(".tokens > header")
        self.inspector = page.get_by_role("group", name="Token inspector")
        self.picker, self.pace = self.field("Sample, branch or turn"), page.locator(".pace")
        page.goto(url)
        if login:
            self.log_in(*login)
        expect(self.ribbon.locator(".cell").first).to_be_visible()

    def log_in(self, user, password):
        self.page.get_by_label("username").fill(user)
        self.page.get_by_label("password").fill(password)
        self.click("Login")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.button(name).click()

    def tab(self, name):
        self.page.get_by_role("tab", name=name, exact=True).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def pick(self, label, value):
        self.field(label).fill(value)
        self.field(label).press("Enter")

    def fold(self, name):
        return self.page.locator("button.label-wrap", has_text=name)

    def unfold(self, name):
        fold = self.fold(name)
        if "open" not in fold.get_attribute("class").split():
            fold.click()

    def set(self, tab, values):
        self.unfold("Settings")
        self.tab(tab)
        for label, value in values.items():
            self.field(label).fill(str(value))

    def ask(self, message, button="Run"):
        self.field("Message").fill(message)
        self.click(button)

    def ramble(self, seed=1, limit=4000):
        """So hot that a tiny model writes random tokens, and all but never its end of turn."""
        self.set("Sampling", {"Temperature": 50, "Top-k": 0, "Top-p": 1, "Seed": seed, "Token limit": limit})

    def wait_for_end(self):
        expect(self.about).to_contain_text("generated")
        expect(self.button("Replay")).to_be_visible()

    def wait_for_members(self, count):
        expect(self.picker.locator("option")).to_have_count(count)
        expect(self.button("Replay")).to_be_visible()

    def wait_for_tokens(self, count):
        expect(self.about).to_contain_text("generated")
        self.page.wait_for_function(
            "count => parseInt(document.querySelector('.tokens > header span').textContent.replace(',', '')) >= count",
            arg=count,
        )

    def token_count(self):
        return int(re.search(r"[\d,]+", self.summary.text_content())[0].replace(",", ""))

    def example(self, title):
        self.tab("Examples")
        self.click(title)
        expect(self.about.locator("strong")).to_have_text(title)

    def short_example(self):
        """For a test that needs a known trace, whichever one opens the page."""
        size = self.page.viewport_size
        self.page.set_viewport_size(size | {"width": 1440})  # a narrow page folds its tabs into a menu
        self.example(SHORT)
        self.tab("Generate")
        self.page.set_viewport_size(size)
        return self

    def paste(self, text):
        self.tab("Paste or open")
        self.field("Output").fill(text)

    def open(self, path):
        self.tab("Paste or open")
        with self.page.expect_file_chooser() as chooser:
            self.click("Open a file")
        chooser.value.set_files(path)

    def drop(self, name, text, *more):
        """`more` are the names and texts of files that are dropped with it."""
        script = """(files) => {
            const dropped = new DataTransfer();
            for (const [name, text] of files) dropped.items.add(new File([text], name));
            return dropped;
        }"""
        self.ribbon.dispatch_event("drop", {"dataTransfer": self.page.evaluate_handle(script, [(name, text), *more])})

    def choose_parser(self, name):
        """From the menu if it is there, and otherwise by searching."""
        menu = self.field("Add a parser")
        expect(menu.locator("optgroup[label='Other families']")).to_be_attached()
        if name in menu.locator("option").all_text_contents():
            menu.select_option(name)
            return
        menu.select_option(label="Search all parsers…")
        self.field("Parser to find").fill(name)
        self.field("Parser to find").press("Enter")

    def add_parser(self, name):
        self.choose_parser(name)
        expect(self.lane(name)).to_be_visible()

    def lane(self, name):
        return self.page.locator(".lane").filter(has=self.page.locator(".pick", has_text=re.compile(f"^{name}( |$)")))

    def cell(self, index):
        return self.ribbon.locator(f'[data-index="{index}"]')

    def boundary_ids(self):
        return [int(text) for text in self.ribbon.locator(".boundary .id").all_text_contents()]

    def download(self, button):
        if self.page.context.browser.browser_type.name == "firefox":
            return self._saved_by_firefox(button)
        with self.page.expect_download() as download:
            self.click(button)
        return Path(download.value.path())

    def _saved_by_firefox(self, button):
        """It reports no download from a link, so this watches its folder. A file is empty until it is whole."""
        folder = Path(_FIREFOX_DOWNLOADS.name)
        before = set(folder.iterdir())
        self.click(button)
        for _ in range(300):
            if saved := [new for new in set(folder.iterdir()) - before if new.suffix != ".part" and new.stat().st_size]:
                return saved[0]
            self.page.wait_for_timeout(100)
        raise AssertionError(f"{button} saved no file.")

    def trace(self):
        """The selected trace of the file that the page downloads."""
        saved = json.loads(self.download("Download trace").read_bytes())
        return saved["traces"][saved["selected"]]

    def output_ids(self):
        return [token["id"] for token in self.trace()["tokens"]]
