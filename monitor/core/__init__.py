"""The pipeline: samples and commands in, records out. No I/O and no clock."""
