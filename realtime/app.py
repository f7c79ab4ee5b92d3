"""`python -m realtime.app`, the same as `gazeline run`."""

import sys
from pathlib import Path

if __name__ == "__main__":
    # Python put the current folder first, where a user's own `models` would hide ours.
    if Path(sys.path[0]).resolve() == Path.cwd() != Path(__file__).resolve().parents[1]:
        del sys.path[0]
    from realtime.cli import run_alone

    run_alone()
