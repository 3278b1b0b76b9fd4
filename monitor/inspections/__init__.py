"""Chamber inspections: the log that a site keeps, and how the alarms stood up to it."""
