//go:build cuda && cgo && linux && amd64

// Defines each driver function that gorgonia.org/cu refers to as a jump through a slot, so that
// the binary starts without a driver. They are hidden, so NVIDIA's libraries never see them.
#include <cuda.h>
#include <dlfcn.h>

static CUresult absent(void) { return CUDA_ERROR_NOT_SUPPORTED; }

// cuda.h turns a name into that of its current version, such as cuMemAlloc_v2, on the way in.
#define FORWARD(name) DEFINE(name)
#define DEFINE(name) \
  __attribute__((visibility("hidden"), used)) void *gohal_slot_##name = absent; \
  __asm__(".pushsection .text; .globl " #name "; .hidden " #name "; .type " #name ", @function\n" \
          #name ": jmp *gohal_slot_" #name "(%rip); .popsection");
#include "symbols.h"
#undef DEFINE

// cu calls this when it is imported, and exits if it fails. Load calls the real one.
__asm__(".pushsection .text; .globl cuInit; .hidden cuInit; .type cuInit, @function\n"
        "cuInit: xor %eax, %eax; ret; .popsection");

static void fill(void **slot, void *function) {
  if (function) *slot = function;
}

void gohal_forward(unsigned long library) {
#define DEFINE(name) fill(&gohal_slot_##name, dlsym((void *)library, #name));
#include "symbols.h"
}
