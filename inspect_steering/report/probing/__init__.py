"""What a probe found, in words, tables and shaded transcripts."""
