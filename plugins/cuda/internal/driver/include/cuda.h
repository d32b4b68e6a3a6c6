// Put first on the include path, this holds gorgonia.org/cu to the entry points of CUDA 12.0,
// which later drivers still export. So a binary built from either header runs on either driver.
#pragma once
#include_next <cuda.h>

#if CUDA_VERSION < 12000
#error "gohal needs the cuda.h of CUDA 12 or 13"
#endif

#if CUDA_VERSION >= 13000
#undef cuCtxCreate
#undef cuEventElapsedTime
#undef cuGraphAddDependencies
#undef cuGraphGetEdges
#undef cuMemAdvise
#undef cuMemPrefetchAsync
#define cuCtxCreate cuCtxCreate_v2
CUresult cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device);
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);
CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count);
CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count);
CUresult cuMemAdvise(CUdeviceptr start, size_t size, CUmem_advise advice, CUdevice device);
CUresult cuMemPrefetchAsync(CUdeviceptr start, size_t size, CUdevice device, CUstream stream);
#endif
