"""`gazeline analyze`: every frame of recorded videos and photos, to tables and reports."""
