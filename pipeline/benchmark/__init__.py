"""Labelled data sets, and how well detections match them."""
