"""An emulator in its own window: stepped and grabbed, or recorded while a person plays."""
