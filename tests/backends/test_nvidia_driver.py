"""Asking the driver for a UUID, which torch gives only from version 2.5."""

import ctypes
import subprocess

from ci_bench.worker.devices.cuda import device_uuid
from tests.optional_tools import require_tool

DRIVER = """
extern "C" int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return ordinal < 2 ? 0 : 101;
}
extern "C" int cuDeviceGetUuid(char *uuid, int device) {
    for (int i = 0; i < 16; i++) uuid[i] = 17 * i * device;
    return 0;
}
"""


def test_the_uuid_is_written_as_nvml_and_torch_write_it(tmp_path, monkeypatch):
    library = tmp_path / "driver.so"
    command = [require_tool("g++"), "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    driver = ctypes.CDLL(library)
    monkeypatch.setattr(ctypes, "CDLL", {"libcuda.so.1": driver}.get)
    assert device_uuid(1) == "00112233-4455-6677-8899-aabbccddeeff"
    assert device_uuid(2) == "unknown"
