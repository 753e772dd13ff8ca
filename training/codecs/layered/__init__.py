"""How the layered codec is learnt from footage. Only its audit reads telemetry."""
