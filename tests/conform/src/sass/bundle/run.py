#!/usr/bin/env python3
"""Runs isagen's cubins on the first GPU, which has to be an sm_90 one, and compares their results.

It needs only Python 3 and NVIDIA's driver. `run.py WORD...` runs only the launches whose names hold
one of the words. The status is 0 if all of isagen's results are right.
"""

import ctypes
import gzip
import math
import multiprocessing
import struct
import sys
from collections import namedtuple
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
SECONDS_FOR_A_LAUNCH = 120
TIMED_LAUNCHES = 1000
GOAL = 1.5

# A line of launches.tsv. A kernel gets the addresses of its input and its output, and then the
# arguments. The output is columns of one length, whose cells have `cell` bytes.
Launch = namedtuple(
    "Launch",
    "name kernel blocks threads arguments input before expected cell timed ours ptxas columns",
)


def launches():
    for line in (FOLDER / "launches.tsv").read_text().splitlines():
        fields = line.split("\t")
        yield Launch(*fields[:12], [column.split(" ", 2) for column in fields[12:]])


def data(name):
    return gzip.decompress((FOLDER / name).read_bytes())


def call(name, *arguments):
    """Calls the driver, whose functions take only integers and addresses."""
    words = [ctypes.c_uint64(it) if isinstance(it, int) else it for it in arguments]
    status = getattr(ctypes.CDLL("libcuda.so.1"), name)(*words)
    if status:
        raise RuntimeError(f"{name} failed with {status}")


def made_by(name, *arguments):
    """The handle or the address that a function of the driver gives through its first parameter."""
    result = ctypes.c_uint64()
    call(name, ctypes.byref(result), *arguments)
    return result


def start():
    call("cuInit", 0)
    call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))


def execute(launch, cubin):
    """The output of one launch, and for a timed one the microseconds that another takes."""
    start()
    module = made_by("cuModuleLoadData", data(cubin))
    kernel = made_by("cuModuleGetFunction", module, launch.kernel.encode())
    contents = [data(launch.input), data(launch.before)]
    buffers = [made_by("cuMemAlloc_v2", max(len(it), 1)) for it in contents]
    for buffer, content in zip(buffers, contents):
        call("cuMemcpyHtoD_v2", buffer, content, len(content))
    values = [ctypes.create_string_buffer(bytes.fromhex(it)) for it in launch.arguments.split()]
    addresses = [ctypes.addressof(it) for it in buffers + values]
    parameters = (ctypes.c_void_p * len(addresses))(*addresses)
    grid = [int(launch.blocks), 1, 1, int(launch.threads), 1, 1]

    call("cuLaunchKernel", kernel, *grid, 0, 0, parameters, 0)
    output = ctypes.create_string_buffer(len(contents[1]))
    call("cuMemcpyDtoH_v2", output, buffers[1], len(output))
    microseconds = None
    if launch.timed == "timed":
        events, milliseconds = [made_by("cuEventCreate", 0) for _ in range(2)], ctypes.c_float()
        launch_again = ctypes.CDLL("libcuda.so.1").cuLaunchKernel
        call("cuEventRecord", events[0], 0)
        for _ in range(TIMED_LAUNCHES):
            launch_again(kernel, *grid, 0, None, parameters, None)
        call("cuEventRecord", events[1], 0)
        call("cuEventSynchronize", events[1])
        call("cuEventElapsedTime", ctypes.byref(milliseconds), *events)
        microseconds = milliseconds.value * 1000 / TIMED_LAUNCHES
    for buffer in buffers:
        call("cuMemFree_v2", buffer)
    call("cuModuleUnload", module)
    return output.raw, microseconds


def agree(kind, bits, ours, theirs):
    """Whether two cells that have different bytes are the same result. Any two NaNs are."""
    if kind == "bits":
        return False
    a, b = (struct.unpack_from("<f" if bits == "32" else "<d", it)[0] for it in (ours, theirs))
    if math.isnan(a) or math.isnan(b):
        return math.isnan(a) and math.isnan(b)
    distance = abs(int.from_bytes(ours, "little") - int.from_bytes(theirs, "little"))
    return kind == "extreme" and a == b or kind == "near" and distance <= 1


def faults(launch, output):
    """The first wrong cell of each column."""
    expected, cell = data(launch.expected), int(launch.cell)
    if output == expected:
        return
    length = len(expected) // len(launch.columns)
    for index, (kind, bits, name) in enumerate(launch.columns):
        for row, at in enumerate(range(index * length, (index + 1) * length, cell)):
            ours, theirs = output[at : at + cell], expected[at : at + cell]
            if ours != theirs and not agree(kind, bits, ours, theirs):
                yield f"{name}, row {row}: {ours[::-1].hex()}, expected {theirs[::-1].hex()}"
                break


class Gpu:
    """Launches in another process, since a kernel that faults leaves its process without a GPU."""

    def __init__(self):
        self.pool = multiprocessing.Pool(1)
        self.pool.apply(start)

    def judge(self, launch, cubin):
        """What is wrong with the launch of `cubin`, and its time."""
        try:
            result = self.pool.apply_async(execute, (launch, cubin))
            output, microseconds = result.get(SECONDS_FOR_A_LAUNCH)
        except (RuntimeError, multiprocessing.TimeoutError) as error:
            self.pool.terminate()
            self.pool = multiprocessing.Pool(1)
            return [str(error) or "it did not end"], None
        return list(faults(launch, output)), microseconds


def main(words):
    chosen = [it for it in launches() if not words or any(word in it.name for word in words)]
    if not chosen:
        sys.exit("no launch has such a name")
    try:
        gpu = Gpu()
    except (OSError, RuntimeError) as error:
        sys.exit(f"this needs an sm_90 GPU and its driver: {error}")
    failed = 0
    for launch in chosen:
        wrong, ours = gpu.judge(launch, launch.ours)
        failed += bool(wrong)
        print("FAILED" if wrong else "ok    ", launch.name)
        # ptxas's code is the measure of speed, and shows whether the expected result is at fault.
        if launch.ptxas and (wrong or ours):
            also_wrong, theirs = gpu.judge(launch, launch.ptxas)
            wrong += [f"ptxas's code: {it}" for it in also_wrong]
            if ours and theirs:
                ratio = ours / theirs
                verdict = "within" if ratio <= GOAL else "MISSES"
                print(f"         {ours:.2f} us, ptxas {theirs:.2f} us: {ratio:.2f} times, {verdict} {GOAL}")
        for fault in wrong:
            print("        ", fault)
        sys.stdout.flush()
    gpu.pool.terminate()
    print(f"{len(chosen) - failed} of {len(chosen)} launches are right")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
