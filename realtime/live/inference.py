"""The inference process: sightings for the newest frame of each source."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path

from models import activity
from models.common.files import sha256_of
from models.eyes.reader import EyeReader
from realtime.live.messages import Building, Loaded, Result
from realtime.live.ring import Ring, Ticket
from realtime.people.watcher import Watcher, load_follower, look_together, warm_up
from realtime.settings import Settings


def run(pipe: Connection, settings: Settings, rings: dict[str, Ring], first_id: int) -> None:
    activity.listeners.append(lambda what: pipe.send(Building(what)))
    follower, ids = load_follower(settings), count(first_id)
    watchers = {name: Watcher(settings, follower, ids) for name in rings}
    warm_up(follower)
    path = Path(settings.eye_model) if settings.eye_model else None
    reader, beside = EyeReader(path) if path else None, ThreadPoolExecutor(1)
    session = follower.model.session
    pipe.send(
        Loaded(
            session.model.name, follower.provider, session.sha256, sha256_of(path) if path else None
        )
    )
    while True:
        tickets: dict[str, Ticket] = pipe.recv()
        frames = {
            name: (watchers[name], watchers[name].track(image, ticket.time_s))
            for name, ticket in tickets.items()
            if (image := rings[name].read(ticket.frame, ticket.shape)) is not None
        }
        eyes = {
            name: beside.submit(reader, view.image, view.heads, [t.id for t in people], time_s)
            for name, (_, (view, people, time_s, _)) in frames.items()
            if reader
        }
        seen = dict(zip(frames, look_together(list(frames.values())), strict=True))
        read = {name: reading.result() for name, reading in eyes.items()}
        pipe.send([Result(t, seen.get(name), read.get(name, [])) for name, t in tickets.items()])
