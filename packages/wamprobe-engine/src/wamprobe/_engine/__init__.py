"""Running an evaluation: its plan, loop, executors, journal, provenance and folder."""
