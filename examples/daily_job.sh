#!/bin/sh
# Learns from January's flights. Then, day by day, lists the alerts and takes the day in.
set -eu
python "$(dirname "$0")/flights.py" flights.csv
rows() { head -n 1 flights.csv; grep ",$1" flights.csv; }

rows 2013-01 >january.csv
modeweave cp january.csv --modes carrier,origin,dest,time:hour --loss poisson --rank 32 --out model.npz >/dev/null

for day in 2013-02-01 2013-02-02 2013-02-03; do
  rows "$day" >"$day.csv"
  modeweave alerts model.npz "$day.csv" --out "alerts-$day.csv" --report "alerts-$day.html"
  modeweave update model.npz "$day.csv" --forget 0.99 --out model.npz
done

modeweave top model.npz --mode dest --given carrier=DL origin=LGA -k 3
