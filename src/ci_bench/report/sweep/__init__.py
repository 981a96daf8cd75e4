"""Cases side by side across backends and runners, with their averages and speed-ups.

Only `figures` imports pandas, and it is imported only once a table is known to be wanted.
"""
