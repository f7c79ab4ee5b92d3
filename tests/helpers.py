"""Real parts for tests: video files, network cameras, and the commands as processes."""

import io
import socketserver
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import cv2
import msgpack
import numpy as np
import psutil
import zmq

from models.inference.heatmaps import cell_centres

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"
PATIENCE_S = 60  # nothing here is timed; this only ends a test that would hang


def blob(point, spread=0.04):
    squares = np.square(cell_centres(32, 32) - np.array(point, np.float32)).sum(1)
    return np.exp(-squares / (2 * spread**2)).reshape(32, 32)


def command(package, *arguments, **options):
    program = f"from {package}.cli import main; main()"
    line = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, timeout=600, **options)


def write_video(target, images, times_ms=None, rotation=0, container=None):
    with av.open(target if container else str(target), "w", format=container) as file:
        stream = file.add_stream("libx264", rate=25, options={"preset": "ultrafast", "g": "5"})
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.time_base = stream.cctx.time_base = Fraction(1, 1000)
        if rotation:
            stream.set_display_rotation(rotation)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            frame.pts = times_ms[index] if times_ms else 40 * index
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return target


@contextmanager
def virtual_screen(size="1600x900"):
    """Yields the value for DISPLAY."""
    server = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", f"{size}x24"]
    with subprocess.Popen(server, stdout=subprocess.PIPE, text=True) as screen:
        try:
            yield f":{screen.stdout.readline().strip()}"
        finally:
            screen.terminate()


class App:
    """A running app, and a subscriber that knows only the documented format."""

    def __init__(self, process, address):
        self.process, self.seen = process, []
        self.socket = zmq.Context.instance().socket(zmq.SUB)
        self.socket.subscribe("")
        self.socket.connect(address)

    def until(self, topic, **wanted):
        """The next message of that topic with those fields."""
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            if not self.socket.poll(500):
                assert self.process.poll() is None, self.process.stderr.read()
                continue
            name, body, *buffers = self.socket.recv_multipart()
            fields = msgpack.unpackb(body) | {"topic": name.decode(), "buffers": buffers}
            self.seen.append(fields)
            if (wanted | {"topic": topic}).items() <= fields.items():
                return fields
        raise TimeoutError(f"no {topic} message with {wanted}")

    def of(self, topic):
        return [fields for fields in self.seen if fields["topic"] == topic]

    def children(self):
        return psutil.Process(self.process.pid).children()

    def finish(self):
        errors = self.process.communicate(timeout=PATIENCE_S)[1]
        return self.process.returncode, errors

    def close(self):
        self.socket.close(0)
        if self.process.poll() is None:
            self.process.terminate()
            self.finish()


@contextmanager
def tcp_server(handle):
    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                handle(self)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def read_request(connection):
    return list(iter(lambda: connection.rfile.readline().decode().strip(), ""))


@contextmanager
def http_files(files):
    def handle(connection):
        body = files.get(read_request(connection)[0].split()[1])
        status = "404 Not Found" if body is None else f"200 OK\r\nContent-Length: {len(body)}"
        connection.wfile.write(f"HTTP/1.0 {status}\r\n\r\n".encode() + (body or b""))

    with tcp_server(handle) as host:
        yield f"http://{host}"


@contextmanager
def mjpeg_camera(view):
    """Sends `view["image"]` 20 times a second, and nothing while it is None."""

    def handle(connection):
        read_request(connection)
        kind = "multipart/x-mixed-replace; boundary=frame"
        connection.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: {kind}\r\n\r\n".encode())
        while True:
            time.sleep(0.05)
            if (image := view["image"]) is not None:
                jpeg = cv2.imencode(".jpg", image)[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                connection.wfile.write(head.encode() + jpeg + b"\r\n")

    with tcp_server(handle) as host:
        yield f"http://{host}/video"


@contextmanager
def rtsp_camera(images):
    """Sends H.264 in MPEG-TS over RTP, on the RTSP connection itself."""
    data = write_video(io.BytesIO(), images, container="mpegts").getvalue()
    description = "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\na=control:video\r\n"
    answers = {
        "DESCRIBE": f"Content-Length: {len(description)}\r\n\r\n{description}",
        "SETUP": "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n",
    }

    def handle(connection):
        while lines := read_request(connection):
            verb, number = lines[0].split()[0], next(x for x in lines if x.startswith("CSeq"))
            answer = answers.get(verb, "\r\n")
            connection.wfile.write(f"RTSP/1.0 200 OK\r\n{number}\r\n{answer}".encode())
            for count, start in enumerate(range(0, len(data) * (verb == "PLAY"), 1316)):
                packet = struct.pack(">BBHII", 0x80, 33, count, count, 1) + data[start:][:1316]
                connection.wfile.write(b"$\0" + struct.pack(">H", len(packet)) + packet)

    with tcp_server(handle) as host:
        yield f"rtsp://{host}/live"


def with_toy(image, centre, colour=(40, 200, 40)):
    """A copy with a square of 48 pixels at `centre`, and that square's box, both in fractions."""
    size = np.array(image.shape[1::-1])
    corners = np.round(np.multiply(centre, size) + np.array([[-24], [24]])).astype(int)
    drawn = cv2.rectangle(image.copy(), corners[0], corners[1] - 1, colour, -1)
    return drawn, (corners / size).ravel().tolist()
