"""Made-up profiles. Times are in milliseconds."""

from ci_bench.explain.profile import Entry, Profile, Site
from ci_bench.model.comparison import Location

EDITED = Location(file="model.py", line=88, changed=True)
UNTOUCHED = Location(file="model.py", line=20)


def entry(name, milliseconds, calls=1, *, kind="operator", at=(UNTOUCHED,), **fields):
    rounds = milliseconds if isinstance(milliseconds, list) else [milliseconds] * 7
    return Entry(
        name=name,
        kind=kind,
        seconds=[one / 1000 for one in rounds],
        calls=calls,
        sites=[Site(stack=list(at), share=1)],
        **{"dtypes": ["float32"], "inputs": f"{calls} alike"} | fields,
    )


def profile(*entries, milliseconds=10, **fields):
    return Profile(seconds=[milliseconds / 1000], entries=list(entries), **fields)
