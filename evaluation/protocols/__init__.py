"""What is measured in a video: fidelity, identity binding, control, combat and drift."""
