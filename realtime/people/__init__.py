"""Following people from frame to frame. Plain objects, with no processes or sockets."""
