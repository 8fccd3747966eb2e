"""Sends requests to a live inference server and reads its replies."""
