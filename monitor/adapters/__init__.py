"""The edges of the monitor: broker, InfluxDB, local store and push services."""
