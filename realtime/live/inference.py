"""The inference process: people for each frame that it is handed."""

from multiprocessing.connection import Connection

from realtime.live.messages import Loaded, Result
from realtime.live.ring import Ring, Ticket
from realtime.people.watcher import Watcher
from realtime.settings import Settings


def run(pipe: Connection, settings: Settings, ring: Ring, first_id: int) -> None:
    watcher = Watcher(settings, first_id)
    watcher.warm_up()
    session = watcher.follower.model.session
    pipe.send(Loaded(session.model.name, watcher.follower.provider, session.sha256))
    while True:
        ticket: Ticket = pipe.recv()
        image = ring.read(ticket.frame, ticket.shape)
        pipe.send(Result(ticket, None if image is None else watcher.update(image, ticket.time_s)))
