"""A script that prints the version of CUDA's driver and, with --devices, the UUIDs of its visible devices.

It runs in a process of its own, because a process that has started CUDA can't safely fork, and a driver
may hang. It imports only the standard library, and prints as much as it can find out.
"""

import ctypes
import sys
import uuid
from contextlib import suppress


def main() -> None:
    driver = ctypes.CDLL("libcuda.so.1")
    version, count, device = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if driver.cuDriverGetVersion(ctypes.byref(version)) or not version.value:
        return
    print(f"{version.value // 1000}.{version.value % 1000 // 10}")
    if "--devices" not in sys.argv or driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return
    # Since CUDA 11.4, the second version gives a MIG instance's own UUID.
    get_uuid = getattr(driver, "cuDeviceGetUuid_v2", None) or driver.cuDeviceGetUuid
    for index in range(count.value):
        octets = ctypes.create_string_buffer(16)
        if driver.cuDeviceGet(ctypes.byref(device), index) or get_uuid(octets, device):
            return
        print(uuid.UUID(bytes=octets.raw))


if __name__ == "__main__":
    with suppress(OSError, AttributeError):
        main()
