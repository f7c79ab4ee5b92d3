"""The inference process: a result for the newest frame of each source."""

from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path

from models import activity
from models.common.files import sha256_of
from models.eyes.reader import EyeReader
from realtime.live.messages import Building, Inferred, Loaded, Sideways, Work
from realtime.live.ring import Ring
from realtime.objects.tracker import ObjectTracker
from realtime.people.orientation import SidewaysCheck
from realtime.people.watcher import Watcher, load_follower, warm_up
from realtime.settings import Settings

OBJECTS_S = 0.01  # of each frame, for tracking objects; beyond it they take turns


def run(pipe: Connection, settings: Settings, rings: dict[str, Ring], first_id: int) -> None:
    activity.listeners.append(lambda what: pipe.send(Building(what)))
    follower, ids = load_follower(settings), count(first_id)
    warm_up(follower)
    path = Path(settings.eye_model) if settings.eye_model else None
    eye_reader = EyeReader(path) if path else None
    objects = {name: ObjectTracker(budget_s=OBJECTS_S) for name in rings}
    watchers = {
        name: Watcher(settings, follower, ids, eye_reader, objects[name].update) for name in rings
    }
    session = follower.model.session
    pipe.send(
        Loaded(
            session.model.name, follower.provider, session.sha256, sha256_of(path) if path else None
        )
    )
    checks = {name: SidewaysCheck(follower.detector, settings) for name in rings}
    while True:
        work: Work = pipe.recv()
        for name, exemplars in work.exemplars.items():
            objects[name].follow(exemplars)
        tracked = {
            name: (watchers[name], watchers[name].track(frame))
            for name, ref in work.refs.items()
            if (frame := ref.fetch(rings[name]))
        }
        results = dict(zip(tracked, Watcher.estimate_together(list(tracked.values())), strict=True))
        pipe.send(Inferred([results.get(name) for name in work.refs]))
        for name, (_, seen) in tracked.items():
            if hint := checks[name].update(seen.frame.image, seen.time_s):
                pipe.send(Sideways(name, hint))
