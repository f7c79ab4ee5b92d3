"""Video in, stream out. Imports nothing, so that `realtime.client` stays light."""

import os

# On Windows a camera can otherwise take minutes to open. OpenCV reads this as it is imported.
os.environ.setdefault("OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS", "0")
