"""The driver's page, and the endpoints for health checks and metrics."""
