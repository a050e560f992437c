"""The transcript formats, a folder for each, and what they share. ``protocol`` says what a format is."""
