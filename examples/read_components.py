"""Splits a year of flights into six patterns, prints them, and writes them as a page."""

import modeweave as mw
from flights import load_flights

x = mw.from_frame(load_flights(), modes=["carrier", "dest", "time:1d"])
model = mw.cp(x, rank=6, nonnegative=True)

carriers, destinations, days = model.to_frames()
for r in range(model.rank):
    places = ", ".join(destinations[r].nlargest(3).index)
    print(f"{carriers[r].idxmax()} to {places}; quietest on {days[r].idxmin():%B %d}")
model.report("flights.html", x)
