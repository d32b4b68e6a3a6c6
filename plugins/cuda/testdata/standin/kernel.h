// Lets g++ compile the CUDA C kernels for the stand-in driver. It includes no library header,
// because every module pays for what is here.
#pragma once

namespace standin {
struct Index { unsigned x; };
struct Posting { unsigned words[6]; };

// A Kernel is what a module exports for each of its kernels.
struct Kernel {
  void (*body)(const void *argument);
  unsigned long argumentSize;
  char *shared, *sharedEnd;  // a module's only variables are its shared memory
};

void syncBlock(int site);

// exchange waits for the whole warp, and returns what each of its lanes posted.
const Posting *exchange(unsigned mask, const Posting &own);
}  // namespace standin

extern standin::Index threadIdx, blockIdx;

#ifndef STANDIN_DRIVER
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];

#define KERNEL(name, ...) \
  static void name##Body(const __VA_ARGS__ &a); \
  extern "C" __attribute__((visibility("default"))) const standin::Kernel kernel_##name = { \
      [](const void *a) { name##Body(*(const __VA_ARGS__ *)a); }, sizeof(__VA_ARGS__), __bss_start, _end}; \
  static void name##Body(const __VA_ARGS__ &a)

#define __device__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __shared__ static
#define __syncthreads() standin::syncBlock(__COUNTER__)
#define memcpy __builtin_memcpy

#define MATH(name) \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define MATH2(name) \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
MATH(fabs) MATH(floor) MATH(ceil) MATH(rint) MATH(sqrt) MATH(exp) MATH(log) MATH(log1p) MATH(erf)
MATH(sin) MATH(cos) MATH(tan) MATH(asin) MATH(acos) MATH(atan) MATH(sinh) MATH(cosh) MATH(tanh)
MATH(asinh) MATH(acosh) MATH(atanh) MATH2(fmod) MATH2(pow)
inline float sinpif(float x) { return sin(x * 3.14159265358979323846); }
inline float cospif(float x) { return cos(x * 3.14159265358979323846); }
__noinline__ inline float __fmul_rn(float x, float y) { return x * y; }

inline float __uint_as_float(unsigned v) { return __builtin_bit_cast(float, v); }
inline unsigned __float_as_uint(float v) { return __builtin_bit_cast(unsigned, v); }
inline double __longlong_as_double(long long v) { return __builtin_bit_cast(double, v); }
inline long long __double_as_longlong(double v) { return __builtin_bit_cast(long long, v); }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return (unsigned __int128)x * y >> 64; }

inline float towardZero(long double v) {
  float near = v;
  return __builtin_fabsl(near) > __builtin_fabsl(v) ? __uint_as_float(__float_as_uint(near) - 1) : near;
}
#define __double2float_rz towardZero
#define __ll2float_rz towardZero
#define __ull2float_rz towardZero

template <class V> V atomicAdd(V *at, V more) { return (*at += more) - more; }

template <class V> V shuffle(unsigned mask, V value, unsigned lane) {
  standin::Posting own;
  memcpy(&own, &value, sizeof value);
  memcpy(&value, &standin::exchange(mask, own)[lane % 32], sizeof value);
  return value;
}
template <class V> V __shfl_xor_sync(unsigned mask, V value, int apart) { return shuffle(mask, value, threadIdx.x ^ apart); }
template <class V> V __shfl_sync(unsigned mask, V value, int lane, int width) {
  return shuffle(mask, value, threadIdx.x / width * width + lane % width);
}
template <class V> V __shfl_up_sync(unsigned mask, V value, unsigned apart, int width) {
  return shuffle(mask, value, threadIdx.x % width >= apart ? threadIdx.x - apart : threadIdx.x);
}

// What ptx.cuh defines, as the PTX manual describes it.
inline float halfToFloat(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short floatToHalf(float value) { return __builtin_bit_cast(unsigned short, _Float16(value)); }
inline float roundToTF32(float v) { return v != v ? v : __uint_as_float((__float_as_uint(v) + 0x1000) & ~0x1fffu); }

inline void multiplyTF32(float *c, const float *a, const float *b) {
  standin::Posting own;
  for (int i = 0; i < 6; i++) own.words[i] = __float_as_uint(i < 4 ? a[i] : b[i - 4]) & ~0x1fffu;
  const standin::Posting *lanes = standin::exchange(~0u, own);
  for (int i = 0; i < 4; i++) {
    unsigned row = threadIdx.x % 32 / 4 + i / 2 * 8, column = threadIdx.x % 4 * 2 + i % 2;
    for (unsigned k = 0; k < 8; k++) {
      c[i] += __uint_as_float(lanes[row % 8 * 4 + k % 4].words[row / 8 + k / 4 * 2]) *
              __uint_as_float(lanes[column * 4 + k % 4].words[4 + k / 4]);
    }
  }
}
#endif
