"""Training of cutter models: a site's own from its inspections, and the starter."""
