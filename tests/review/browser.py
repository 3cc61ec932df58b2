"""Real Chromium, driven over its DevTools pipe, so no socket is opened."""

import base64
import fcntl
import json
import os
import select
import shutil
import signal
import subprocess
from contextlib import contextmanager

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-smooth-scrolling --remote-debugging-pipe"
)


class Browser:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer
        self.pending, self.number, self.events, self.session = b"", 0, [], None
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)[
            "sessionId"
        ]
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")
        self.resize(1440, 900)

    def _read(self):
        while b"\0" not in self.pending:
            assert select.select([self.reader], [], [], 180)[0], "Chromium does not answer"
            data = os.read(self.reader, 1 << 20)
            assert data, "Chromium has ended"
            self.pending += data
        message, _, self.pending = self.pending.partition(b"\0")
        message = json.loads(message)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.number += 1
        request = {"id": self.number, "method": method, "params": params}
        request |= {"sessionId": self.session} if self.session else {}
        os.write(self.writer, json.dumps(request).encode() + b"\0")
        while (reply := self._read()).get("id") != self.number:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, fragment=""):
        for url in ("about:blank", path.as_uri() + fragment):
            self.events.clear()
            self.call("Page.navigate", url=url)
            while not self.seen("Page.loadEventFired"):
                self._read()
        self.settle()

    def reload(self):
        self.events.clear()
        self.call("Page.reload")
        while not self.seen("Page.loadEventFired"):
            self._read()
        self.settle()

    def resize(self, width, height, zoom=1):
        size = {"width": width // zoom, "height": height // zoom}
        size |= {"deviceScaleFactor": zoom, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def theme(self, name):
        feature = {"name": "prefers-color-scheme", "value": name}
        self.call("Emulation.setEmulatedMedia", features=[feature])

    def back(self):
        """As the browser's button does. The page must stay."""
        self.run(
            "new Promise(done => { addEventListener('popstate', () => done()); history.back(); })"
        )
        self.settle()

    def run(self, code):
        reply = self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        self.run("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def texts(self, selector):
        return self.run(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(n => n.textContent)"
        )

    def press(self, keys):
        for key in keys:
            text = key if len(key) == 1 else {"Enter": "\r"}.get(key, "")
            code = {"Tab": 9, "Enter": 13, " ": 32, "PageDown": 34}.get(key, 0)
            down = {"key": key, "text": text, "windowsVirtualKeyCode": code}
            self.call("Input.dispatchKeyEvent", type="keyDown", **down)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.settle()

    def click(self, selector, text=""):
        """With the mouse, in the middle of the first match that holds `text`."""
        every = f"[...document.querySelectorAll({json.dumps(selector)})]"
        node = f"{every}.find(n => n.textContent.includes({json.dumps(text)}))"
        self.run(f"{node}.scrollIntoView({{block: 'center'}})")
        self.settle()
        box = self.run(f"{node}.getBoundingClientRect().toJSON()")
        where = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **where)
        self.settle()

    def screenshot(self, path):
        self.settle()
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def requests(self):
        urls = (each["request"]["url"] for each in self.seen("Network.requestWillBeSent"))
        return [url for url in urls if not url.startswith("data:")]

    def complaints(self):
        """Exceptions, dialogs, and what the content security policy refused."""
        logged = [each["entry"] for each in self.seen("Log.entryAdded")]
        return [
            *self.seen("Runtime.exceptionThrown"),
            *self.seen("Page.javascriptDialogOpening"),
            *(entry for entry in logged if entry["level"] == "error"),
        ]


@contextmanager
def chromium(profile):
    names = filter(
        None, [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    )
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "Chromium is not installed (on Debian: apt-get install chromium)"
    (commands, writer), (reader, replies) = os.pipe(), os.pipe()
    # It reads descriptor 3 and writes 4. These are above both, so neither move clobbers the other.
    theirs = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (commands, replies)]
    flags = [*FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    process = subprocess.Popen(
        ["bash", "-c", 'exec "$@" 3<&{} 4>&{}'.format(*theirs), "-", program, *flags],
        pass_fds=theirs,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    for end in (commands, replies, *theirs):
        os.close(end)
    try:
        yield Browser(reader, writer)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        os.close(reader)
        os.close(writer)
