"""Video in, stream out. Imports nothing, so that `realtime.client` stays light."""
