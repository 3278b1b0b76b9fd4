"""The demonstration: a broker, the real daemon and a narration of what it finds."""
