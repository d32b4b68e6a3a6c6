// All that only a GPU can do. The tests' stand-in driver has its own version of each definition.
#pragma once
#ifdef __CUDA_ARCH__

// A kernel takes one struct, named a. Every field of it is 8 bytes, so there is no padding.
#define KERNEL(name, ...) \
  extern "C" __global__ void __launch_bounds__(256) name(const __grid_constant__ __VA_ARGS__ a)

__device__ __forceinline__ float halfToFloat(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ __forceinline__ unsigned short floatToHalf(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

#if __CUDA_ARCH__ >= 800
__device__ __forceinline__ float roundToTF32(float value) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return __uint_as_float(bits);
}

// A warp adds a 16x8 by 8x8 product to c on the tensor cores. With g = lane/4 and t = lane%4, a
// lane holds a at (g,t) (g+8,t) (g,t+4) (g+8,t+4), b at (t,g) (t+4,g), and c at (g,2t) (g,2t+1)
// (g+8,2t) (g+8,2t+1).
__device__ __forceinline__ void multiplyTF32(float *c, const float *a, const float *b) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
        "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])));
}
#endif

#endif
