"""The suites of airspeed velocity (asv), run by its rules but without it."""
