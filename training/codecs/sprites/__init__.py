"""How the sprite codec learns from telemetry."""
