"""A Mac on battery, in low power mode or under thermal pressure."""

import re

from ci_bench.worker.devices.machine import command_output, is_on_battery

_THERMAL_PRESSURE = "com.apple.system.thermalpressurelevel"
"""`pmset -g therm` shows nothing of it on Apple silicon."""
_HEAVY = 2
"""Level 1, moderate, is usual under load."""
# Macs that also have a high power mode use the second name, with 2 for that mode.
_LOW_POWER = re.compile(r"^\s*(lowpowermode|powermode)\s+1\s*$", re.MULTILINE)


class MacWatch:
    interval = 10.0

    def __init__(self) -> None:
        self._on_battery = self._low_power = self._hot = False

    def look_while_idle(self) -> None:
        self.read()

    def read(self) -> None:
        self._on_battery |= is_on_battery()
        self._low_power |= bool(_LOW_POWER.search(command_output("pmset", "-g")))
        level = command_output("notifyutil", "-g", _THERMAL_PRESSURE).rpartition(" ")[2]
        self._hot |= level.isdecimal() and int(level) >= _HEAVY

    def findings(self) -> list[str]:
        states = {
            "on battery": self._on_battery,
            "in low power mode": self._low_power,
            "under heavy thermal pressure": self._hot,
        }
        found = " and ".join(state for state, seen in states.items() if seen)
        return [f"The Mac was {found}, so times may be longer than usual."] if found else []
