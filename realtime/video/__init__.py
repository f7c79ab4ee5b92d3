"""Where frames come from: cameras, files, network streams and the demo."""
