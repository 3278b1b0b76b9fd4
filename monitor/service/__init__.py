"""The daemon: network work on the event loop, scoring and storing on one worker thread."""
