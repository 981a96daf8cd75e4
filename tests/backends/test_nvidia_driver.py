"""Asking the driver for what it knows without a context, through a real C interface."""

import ctypes
import subprocess

from ci_bench.worker.devices.cuda import Cuda, device_uuid
from tests.optional_tools import require_tool

DRIVER = """
extern "C" int cuInit(unsigned flags) { return 0; }
extern "C" int cuDeviceGetAttribute(int *value, int attribute, int device) {
    if (attribute == 20) *value = 3 * device;  // The second GPU is exclusive.
    if (attribute == 36) *value = 2619000;  // These are the memory clock and bus of an H100.
    if (attribute == 37) *value = 5120;
    return 0;
}
extern "C" int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return ordinal < 2 ? 0 : 101;
}
extern "C" int cuDeviceGetUuid(char *uuid, int device) {
    for (int i = 0; i < 16; i++) uuid[i] = 17 * i * device;
    return 0;
}
"""


def test_the_uuid_the_compute_mode_and_the_peak_bandwidth(tmp_path, monkeypatch):
    library = tmp_path / "driver.so"
    command = [require_tool("g++"), "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    driver = ctypes.CDLL(library)
    monkeypatch.setattr(ctypes, "CDLL", {"libcuda.so.1": driver}.get)
    assert device_uuid(1) == "00112233-4455-6677-8899-aabbccddeeff"
    assert device_uuid(2) == "unknown"
    identities = [Cuda.exclusive_identity(index) for index in range(3)]
    assert identities == [None, f"GPU-{device_uuid(1)}", None]
    assert [Cuda(index).peak_bandwidth() for index in (0, 2)] == [3.35232e12, None]
