"""What a Mac's commands and drivers print, for a machine that has neither."""

FAILED_BUFFER = """Error: command buffer exited with error status.
\tThe Metal Performance Shaders operations encoded on it may not have completed.
\tError:\x20
\t(null)
\t{}
\t<AGXG13XFamilyCommandBuffer: 0x3601ec380>
    label = <none>
"""
NO_MEMORY = "Insufficient Memory (00000008:kIOGPUCommandBufferCallbackErrorOutOfMemory)"
INTERNAL_ERROR = "Internal Error (0000000e:Internal Error)"


def gpu_entry(cores):
    return f"""+-o AGXAcceleratorG14X  <class AGXAcceleratorG14X, id 0x1000005a1, active>
    {{
      "model" = "Apple M2 Max"
      "gpu-core-count" = {cores}
    }}"""


def page_counts(swapouts):
    return f"""Mach Virtual Memory Statistics: (page size of 16384 bytes)
Pageouts:                               {7 * swapouts + 5}.
Swapins:                                     12.
Swapouts:                               {swapouts}."""
