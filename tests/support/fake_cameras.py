"""An OpenIris camera on loopback, and a simulated person in front of it. The benchmarks use them too."""

import socket
import threading
import time
from contextlib import suppress
from functools import lru_cache
from itertools import cycle

import cv2
import numpy as np

from gazeshift.simulator.render import EyeState
from gazeshift.simulator.wearer import Wearer

BOUNDARY = b"123456789000000000000987654321"
_REPLY = (
    b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=%s\r\n"
    b"Transfer-Encoding: chunked\r\nX-Framerate: 60\r\n\r\n" % BOUNDARY
)


def encode(image):
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()


def http_part(jpeg, time_s=0.0, length=None):
    headers = b"Content-Type: image/jpeg\r\nContent-Length: %d\r\nX-Timestamp: %.6f\r\n\r\n"
    return b"\r\n--%s\r\n" % BOUNDARY + headers % (length or len(jpeg), time_s) + jpeg


def serial_part(jpeg, length=None):
    return b"\xff\xa0\xff\xa1" + (length or len(jpeg)).to_bytes(2, "little") + jpeg


class Esp32Buffer:
    """An ESP32 never clears its frame buffer, and sends all up to the last end marker in it (cam_hal.c)."""

    def __init__(self):
        self._buffer = bytearray()

    def frame(self, jpeg):
        written = jpeg + bytes(-len(jpeg) % 64)  # The sensor fills the last block with zeros.
        self._buffer[: len(written)] = written
        return bytes(self._buffer[: self._buffer.rindex(b"\xff\xd9") + 2])


class Person:
    """Set `state` to move the eyes. Each state is rendered once, so that waiting costs nothing."""

    def __init__(self, size_wh=(240, 180)):
        self.state = EyeState()
        self._wearer, self._lock = Wearer(seed=3, size_wh=size_wh), threading.Lock()
        self._rendered = lru_cache(512)(self._render)
        self._noises = cycle(np.random.default_rng(0).integers(0, 4, (7, *size_wh[::-1]), np.uint8))

    def image(self, eye, state):
        """A sensor's noise differs from frame to frame. Without it, the camera counts as frozen."""
        return cv2.add(self._rendered(eye, state), next(self._noises))

    def _render(self, eye, state):
        with self._lock:
            return self._wearer.eyes[eye].render(state).image

    def look(self, yaw_deg, pitch_deg, **others):
        self.state = EyeState(yaw_deg, pitch_deg, **others)

    def sees(self, eye):
        return lambda: self.image(eye, self.state)

    def grid(self):
        """Return both eyes' frames and the targets of a nine-point calibration."""
        places = [(yaw, pitch) for yaw in (-20, 0, 20) for pitch in (-15, 0, 15) for _ in range(3)]
        frames = {eye: np.stack([self._render(eye, EyeState(*p)) for p in places]) for eye in ("left", "right")}
        yaws, pitches = zip(*places, strict=True)
        return frames, {"frame": np.arange(len(places)), "yaw_deg": yaws, "pitch_deg": pitches}


class MjpegCamera:
    """Serves one client at a time. `fault` is None, "silent", "unplugged" or "damaged"."""

    most_fps = float("inf")  # Of every camera.

    def __init__(self, picture, fps=30):
        """`picture` returns an image, or the bytes of a JPEG."""
        self.picture, self.fps = picture, fps
        self.fault, self.clock_offset_s = None, 5000.0
        self.sent = 0
        self.on_send = lambda: None  # Called just before a frame's bytes are written.
        self._closed = threading.Event()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(0.1)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        self._closed.set()
        self._thread.join()
        self._listener.close()

    def _serve(self):
        while not self._closed.is_set():
            with suppress(OSError), self._listener.accept()[0] as client:
                client.settimeout(2)
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if client.recv(4096) and self.fault != "unplugged":
                    client.sendall(_REPLY)
                    self._stream(client)

    def _stream(self, client):
        buffer = Esp32Buffer()
        while self.fault != "unplugged" and not self._closed.is_set():
            picture = self.picture()
            jpeg = buffer.frame(picture if isinstance(picture, bytes) else encode(picture))
            time.sleep(-time.perf_counter() % (1 / min(self.fps, self.most_fps)))  # Cameras of one rate are in step.
            if self.fault != "silent":
                sent = jpeg[: len(jpeg) // 2] if self.fault == "damaged" else jpeg
                part = http_part(sent, time.perf_counter() + self.clock_offset_s, len(jpeg))
                self.on_send()
                client.sendall(b"%x\r\n%s\r\n" % (len(part), part))
                self.sent += 1
