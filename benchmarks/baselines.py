"""`gazeline-calibrate baselines` at the OMEG paper's size, on drawn subjects.

    python benchmarks/baselines.py FOLDER [SUBJECTS]

The pictures take 11 GB, and are drawn only if FOLDER has none. Linux only.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from calibration.settings import Settings
from calibration.simulator.study import draw_study


def main(folder: Path, subjects: int) -> None:
    if not (table := folder / "study.csv").exists():
        draw_study(folder, [f"s{n + 1:02d}" for n in range(subjects)], 225, Settings())
    with tempfile.TemporaryDirectory() as empty:  # so that no landmarks are known
        start_s = time.perf_counter()
        line = ["baselines", table.resolve(), "--out", folder.resolve() / "baselines"]
        subprocess.run(["gazeline-calibrate", *map(str, line)], cwd=empty, check=True)
    peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"\n{(time.perf_counter() - start_s) / 60:.1f} minutes, at most {peak_gb:.2f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 50)
