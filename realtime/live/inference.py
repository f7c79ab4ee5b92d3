"""The inference process: sightings for the newest frame of each source."""

from itertools import count
from multiprocessing.connection import Connection

from models import activity
from realtime.live.messages import Building, Loaded, Result
from realtime.live.ring import Ring, Ticket
from realtime.people.watcher import Watcher, load_follower, look_together, warm_up
from realtime.settings import Settings


def run(pipe: Connection, settings: Settings, rings: dict[str, Ring], first_id: int) -> None:
    activity.listeners.append(lambda what: pipe.send(Building(what)))
    follower, ids = load_follower(settings), count(first_id)
    watchers = {name: Watcher(settings, follower, ids) for name in rings}
    warm_up(follower)
    session = follower.model.session
    pipe.send(Loaded(session.model.name, follower.provider, session.sha256))
    while True:
        tickets: dict[str, Ticket] = pipe.recv()
        frames = {
            name: (watchers[name], watchers[name].track(image, ticket.time_s))
            for name, ticket in tickets.items()
            if (image := rings[name].read(ticket.frame, ticket.shape)) is not None
        }
        seen = dict(zip(frames, look_together(list(frames.values())), strict=True))
        pipe.send([Result(ticket, seen.get(name)) for name, ticket in tickets.items()])
