"""Starts workers, schedules their turns and survives their death."""
