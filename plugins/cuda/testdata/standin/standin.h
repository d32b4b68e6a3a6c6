// A stand-in for NVIDIA's driver, NVRTC and cuBLAS, for tests only: it runs the real kernel source
// on the CPU. It holds queued work back until someone waits for it, fills new memory with NaNs,
// and refuses what NVIDIA's manuals forbid. It says nothing of speed or of a GPU's rounding.
//
// Its settings are environment variables, GOHAL_STANDIN_ and then:
//   LOG          a file that gets a line for each notable event, and "violation: ..." for misuse
//   DEVICES, VERSION, ARCHITECTURE, PROCESSORS, MEMORY      what it reports
//   REVERSE      1 to run blocks, warps and lanes in the opposite order
//   FAULT        the name of a kernel that is to fail with an illegal address
//   NO_PINNING   1 to refuse to pin host memory
//   BAD_CUBLAS   1 to have cuBLAS round float32 to TF32 unasked
#pragma once
#include <cuda.h>

#include <functional>
#include <string>

#define STANDIN_DRIVER
#include "kernel.h"

namespace standin {
long setting(const char *name, long otherwise);
void note(const std::string &event);
CUresult violation(const std::string &what, CUresult result = CUDA_ERROR_INVALID_VALUE);

// onDevice reports whether the bytes lie within one allocation.
bool onDevice(CUdeviceptr start, size_t size);

// enqueue adds work to a stream, or to the graph that it is capturing.
CUresult enqueue(CUstream stream, std::function<void()> work);

// runGrid returns how the threads went wrong, or null.
const char *runGrid(const Kernel &kernel, const void *argument, unsigned blocks, unsigned threads);
}  // namespace standin
