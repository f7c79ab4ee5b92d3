"""Messages in and out: the wire format, sockets, keys, LSL and recordings."""
