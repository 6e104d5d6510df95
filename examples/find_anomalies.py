"""Learns who flies where and when from ten months, and lists the strangest flights after that."""

import modeweave as mw
from flights import load_flights

flights = load_flights()
early, late = flights[flights.time < "2013-11-01"], flights[flights.time >= "2013-11-01"]

x = mw.from_frame(early, modes=["carrier", "origin", "dest", "time:hour"])
model = mw.cp(x, rank=32, loss="poisson")

scored = late.join(model.score(late)).drop_duplicates(["carrier", "origin", "dest"])
print("Never seen before:", *scored[scored.unseen].dest)
print(scored[~scored.unseen].nlargest(5, "surprise").to_string(index=False))
