"""`probe`: reading a direction on new pairs, or on the transcripts of a log."""
