"""A memory card or an archive in; detections for each file, and a report of the encounters, out."""
