"""The Python driver and the installer."""
