"""`project`: a whole system's latency, area and energy, with its memories."""
