"""From heatmaps to targets, looks and events. Live and batch work share all of it."""
