"""Hides a fifth of the mean delays by airport, hour and day, and predicts them from the rest."""

import modeweave as mw
from flights import load_flights

delays = load_flights().groupby(["origin", "time"], as_index=False).arr_delay.mean().dropna()
hidden = delays.sample(frac=0.2, random_state=0)
known = delays.drop(hidden.index)

x = mw.from_frame(known, modes=["origin", "time:hour", "time:1d"], value="arr_delay")
model = mw.cp(x, rank=8, missing="unknown")

for name, guess in [("model", model.predict(hidden)), ("mean", known.arr_delay.mean())]:
    print(f"RMSE of the {name}: {((hidden.arr_delay - guess) ** 2).mean() ** 0.5:.1f} minutes")
