"""How long the review page takes to draw an edit, in Chromium."""

import shutil
import statistics
import subprocess
import sys
import tempfile

from timing import table

#: From the release of the button until the page has run all its drawing, and then until the next frame.
_TIMER = """
window.times = [];
addEventListener("pointerup", () => (window.start = performance.now()), true);
addEventListener("pointerup", () => {
  const drawn = performance.now() - start;
  requestAnimationFrame(() => times.push([drawn, performance.now() - start]));
});
"""
_TOOLS = {"merge": "m", "split": "s", "add": "a", "grow": "g", "remove": "x", "brush": "b"}
_ROUNDS = 5


def editing(data):
    """A drag with each tool on a photo of 12 megapixels, in a window of 1440 by 900."""
    from playwright.sync_api import sync_playwright

    wavecut, rows = [sys.executable, "-m", "wavecut"], []
    for batch in (["segment", "--regions", "12"], ["superpixels", "-n", "600"]):
        with tempfile.TemporaryDirectory() as out, sync_playwright() as playwright:
            subprocess.run([*wavecut, *batch, data / "large/meal_12mp.jpg", "-o", out], check=True)
            review = [*wavecut, "review", out, "--no-browser"]
            with subprocess.Popen(review, stderr=subprocess.PIPE, text=True) as server:
                try:
                    words = server.stderr.readline().split()
                    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                    page = browser.new_page(viewport={"width": 1440, "height": 900})
                    page.set_default_timeout(300_000)
                    page.goto(next(word for word in words if word.startswith("http")))
                    rows += [{"items": batch[-1], **row} for row in _time_tools(page)]
                finally:
                    server.kill()
    table("Drawing an edit at 12 megapixels (median ms)", rows)


def _time_tools(page):
    page.wait_for_selector("#stage[aria-busy=false]")
    page.evaluate(_TIMER)
    # The thread's CPU time, which counts the browser's painting too, holds on a busy machine.
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy():
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return 1000 * next(each["value"] for each in metrics if each["name"] == "TaskDuration")

    for name, key in _TOOLS.items():
        costs = []
        for turn in range(_ROUNDS):
            page.keyboard.press("Escape")
            page.keyboard.press(key)
            page.wait_for_selector("#stage[aria-busy=false]")
            page.mouse.move(400 + 30 * turn, 300)
            page.mouse.down()
            page.mouse.move(600 + 30 * turn, 560, steps=3)
            page.evaluate("new Promise(requestAnimationFrame)")
            before = busy()
            page.mouse.up()
            page.evaluate("new Promise(requestAnimationFrame)")
            costs.append(busy() - before)
            page.keyboard.press("z")
            page.wait_for_selector("#status:text-is('Saved')")
        drawn, shown = map(statistics.median, zip(*page.evaluate("times.splice(0)"), strict=True))
        yield {
            "tool": name,
            "drawn": float(drawn),
            "next frame": float(shown),
            "CPU": statistics.median(costs),
        }
