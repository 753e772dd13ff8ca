"""How the layered codec finds a game's gauges and fighters, and learns to draw them. Nothing here reads telemetry."""
