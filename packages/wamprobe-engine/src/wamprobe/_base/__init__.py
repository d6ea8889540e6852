"""What every layer of the engine uses: devices, redaction, progress and storage."""
