"""Prints a pin for the oldest version of each dependency that pyproject.toml allows."""

from importlib.metadata import requires

for requirement in requires("modeweave") or []:
    if "extra ==" not in requirement:
        print(requirement.replace(">=", "==", 1))
# pandas 2.2 cannot use the time zones of dateutil 4, so it gets the oldest that it allows itself.
print("python-dateutil==2.8.2")
