"""Input past a stated limit is refused before memory goes to it. bench/refusals.py times these."""

import json

from helpers import ROOT, run_python


def test_input_past_each_limit_is_refused_under_a_memory_cap():
    code = f"import sys; sys.path[0] = {str(ROOT / 'bench')!r}; import refusals, json; "
    outcomes = json.loads(run_python(code + "print(json.dumps(refusals.try_all()))"))
    assert len(outcomes) >= 10
    for outcome in outcomes:
        assert outcome["status"] == 2 and outcome["cause"] in outcome["message"], outcome
