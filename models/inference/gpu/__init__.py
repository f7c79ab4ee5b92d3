"""Running on an NVIDIA GPU. Imported only where there is one."""
