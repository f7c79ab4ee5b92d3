"""`rig` and `record` with no --simulate: a serial port, a network camera and a screen.

The virtual people know only what real ones would: the printed prompts, and the cross on the screen.
Run as a program with a folder, it leaves what happened in outcome.json there.
"""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from helpers import mjpeg_camera, virtual_screen
from PIL import ImageGrab
from virtual_study import CALIBRATE, NAME, NO_DOWNLOAD, PATIENCE_S, Study, unit_settings

from calibration.cues import Cue
from calibration.settings import Settings
from calibration.simulator.conditions import Conditions
from calibration.simulator.port import Port
from calibration.simulator.virtual_lab import VirtualLab

CONDITIONS = Conditions(delay_s=0.45, screen_mm=(886, 498))
SCREEN_PX = (800, 450)
CONFIG = f"""bind = 'tcp://127.0.0.1:*'
[camera]
fps = 20
[display]
size = {list(SCREEN_PX)}
[protocol]
crosses = [[0.2, 0.2], [0.95, 0.9]]
loops = 1
poses = [{{name = "left", yaw_deg = 30}}, {{name = "free"}}]
"""
FACE = {
    "forehead": "forehead",
    "left cheek": "left_cheek",
    "right cheek": "right_cheek",
    "left eye": "left_rim",
    "right eye": "right_rim",
    "bridge": "nose_bridge",
}


def understood(prompt):
    """The cue that a line of the terminal stands for, if any."""
    if "try again" in prompt or prompt.startswith("Seat"):
        return Cue("confirm")
    if match := re.match(r"(?:View|Board) (\d+)|Rig check: fix", prompt):
        return Cue("board", values=(int(match[1]) - 1,) if match[1] else ())
    if match := re.match(r"Touch the (board's )?(top|bottom) (left|right)", prompt):
        corner = (float(match[3] == "right"), float(match[2] == "bottom"))
        return Cue("touch", place="board" if match[1] else "screen", values=corner)
    if "Touch" in prompt:
        return Cue("touch", place=next(FACE[words] for words in FACE if words in prompt))
    words = {"swing it": "pivot", "wave the": "wave", "Stop, and": "hold", "30 degrees": "pose"}
    action = next((action for text, action in words.items() if text in prompt), None)
    return action and Cue(action, values=(30,) * (action == "pose"))


class RealLab:
    def __init__(self, out):
        settings = Settings.model_validate({"camera": {"width": 480, "height": 384}})
        self.out, self.virtual = out, VirtualLab(settings, ["saved"], conditions=CONDITIONS)
        self.virtual.unit.baud = 9600
        self.people = self.virtual.people

    def __getitem__(self, _):
        """The camera's present picture."""
        return self.virtual.camera.picture(time.perf_counter() - CONDITIONS.delay_s)

    def run(self, *arguments, typed="", stop_at=None, display=""):
        """Does as the command says until it ends. At the prompt `stop_at`, presses Ctrl-C."""
        env = os.environ | NO_DOWNLOAD | {"DISPLAY": display}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        line, said = [*CALIBRATE, *arguments], ""
        with subprocess.Popen(line, cwd=self.out, env=env, text=True, **pipes) as process:
            (limit := threading.Timer(2 * PATIENCE_S, process.kill)).start()
            process.stdin.write(typed)
            process.stdin.close()
            for prompt in process.stderr:
                said += prompt
                if stop_at and stop_at in prompt:
                    process.send_signal(signal.SIGINT)
                elif cue := understood(prompt):
                    self.people.act(cue, time.perf_counter())
            printed = process.stdout.read()
        limit.cancel()
        self.people.act(Cue("wait"), time.perf_counter())
        unit = unit_settings(self.virtual.unit)
        return {"status": process.returncode, "said": said, "printed": printed, "unit": unit}

    @contextmanager
    def watching(self, display):
        """The subject looks at whatever red cross appears away from the screen's corners."""
        done = threading.Event()

        def watch():
            last = None
            while not done.wait(0.1):
                red = (np.array(ImageGrab.grab(xdisplay=display)) == (255, 0, 0)).all(2)
                place = (
                    tuple((np.argwhere(red).mean(0)[::-1] + 0.5) / SCREEN_PX) if red.any() else None
                )
                if place and place != last and 0.03 < place[0] < 0.97:
                    self.people.act(Cue("cross", values=place), time.perf_counter() - 0.15)
                last = place

        (thread := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def main(out):
    lab = RealLab(out)
    outcome = {"unit": unit_settings(lab.virtual.unit)}
    (out / "lab.toml").write_text(CONFIG + "[tracker]\nbaud = 9600")
    with closing(Port(lab.virtual.unit)) as port, mjpeg_camera(lab) as camera:
        options = ("--config", "lab.toml", "--port", port.path, "--source", camera)
        outcome["rig"] = lab.run("rig", *options, "--no-window", typed="88.6 49.8\n886 x 498 mm\n")
        outcome["again"] = lab.run("rig", *options, "--no-window")
        with virtual_screen("{}x{}".format(*SCREEN_PX)) as display, lab.watching(display):
            record = ("record", *options, "--subject", NAME, "--out", ".")
            outcome["record"] = lab.run(*record, stop_at="Block free", display=display)
    to_unix_s = time.time() - time.perf_counter()
    outcome["truths"] = [
        lab.people.truth(float(r["time_s"]) - to_unix_s) for r in Study(out).rows()
    ]
    (out / "outcome.json").write_text(json.dumps(outcome))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
