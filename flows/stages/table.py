"""Where each stage's function lies, and which stages render the game."""

STAGES = {
    "sources": ("code",),
    "games": ("cast", "recordings", "playback"),
    "keyboard": ("policy",),
    "pinning": ("pin",),
    "portraits": ("identities",),
    "encoding": ("codec", "latents"),
    "denoisers": ("backbone", "bidirectional", "causal"),
    "distilling": ("distill",),
    "decoding": ("decoder",),
    "packing": ("engine",),
    "evaluating": ("evaluate",),
    "staging": ("ground_truth", "validation", "protocols", "sessions", "examples"),
    "judging": ("reader",),
    "agents": ("rewards", "opponent", "duels"),
}
"""The stage functions in each module of this package. Those of one module share a fingerprint."""
RENDERED = ("cast", "ground_truth", "validation", "protocols", "sessions", "examples")
"""These need the game and nothing but their parameters. A trainer gets their outputs from an emulator host."""
PLAYED = ("rewards", "duels")
"""These need the game and the engine on one machine."""
