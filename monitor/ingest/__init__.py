"""Gateway payloads and recorded files, turned into samples."""
