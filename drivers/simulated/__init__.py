"""The virtual bench, and the emulators that put it behind the wires of the real drivers."""
