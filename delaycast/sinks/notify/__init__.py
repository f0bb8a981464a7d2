"""Telling people and programs of incidents: what is due to whom, its wording, and two ways to send it."""
