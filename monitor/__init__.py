"""Live cutter and steering monitor for tunnel boring machines."""
