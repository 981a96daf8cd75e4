"""Apple's GPU."""

from ci_bench.worker.devices.device import METAL, Gpu


class Metal(Gpu):
    """There is one, and it shares the machine's memory. Its driver comes with the system."""

    @classmethod
    def remedy_on(cls, system: str) -> str | None:
        return None if system == "Darwin" else "use a Mac with Apple silicon"

    def __init__(self, device_id: int) -> None:
        super().__init__(device_id)
        if device_id:
            self.notes.append(f"Metal has one device, so device id {device_id} was ignored.")

    def identity(self) -> str:
        return METAL
