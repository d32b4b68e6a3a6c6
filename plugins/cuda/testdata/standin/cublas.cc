// libcublas.so.12: one product, column-major, with the argument checks of cuBLAS's manual.
#include <algorithm>

#include "standin.h"

namespace {

enum Status { Success = 0, InvalidValue = 7, ExecutionFailed = 13 };
enum DataType { Float32 = 0, Float16 = 2, BFloat16 = 14 };
enum Compute { Exact = 68, FastBFloat16 = 75, FastTF32 = 77 };

struct Handle {
  CUstream stream;
  void *workspace;
};

float roundOff(float value, int bits) {
  unsigned word = __builtin_bit_cast(unsigned, value);
  word += (1 << (bits - 1)) - 1 + (word >> bits & 1);
  return value != value ? value : __builtin_bit_cast(float, word >> bits << bits);
}

struct Matrix {
  char *data;
  int type, transposed, pitch;
  long stride;

  long index(long batch, long row, long column) const {
    return batch * stride + (transposed ? row * pitch + column : column * pitch + row);
  }

  bool valid(int batches, int rows, int columns) const {
    size_t size = (index(batches - 1, rows - 1, columns - 1) + 1) * (type == Float32 ? 4 : 2);
    return pitch >= (transposed ? columns : rows) && standin::onDevice(CUdeviceptr(data), size);
  }

  float get(long i) const {
    if (type == BFloat16) return __builtin_bit_cast(float, unsigned(((unsigned short *)data)[i]) << 16);
    return type == Float16 ? float(((_Float16 *)data)[i]) : ((float *)data)[i];
  }

  void set(long i, float value) const {
    if (type == BFloat16) ((unsigned short *)data)[i] = __builtin_bit_cast(unsigned, roundOff(value, 16)) >> 16;
    else if (type == Float16) ((_Float16 *)data)[i] = value;
    else ((float *)data)[i] = value;
  }
};

}  // namespace

extern "C" {

const char *cublasGetStatusString(int) { return "the stand-in refuses"; }

int cublasCreate_v2(Handle **handle) { return *handle = new Handle{}, Success; }

int cublasDestroy_v2(Handle *handle) { return delete handle, Success; }

int cublasSetStream_v2(Handle *handle, CUstream stream) { return *handle = {stream, nullptr}, Success; }

int cublasSetWorkspace_v2(Handle *handle, void *memory, size_t size) {
  handle->workspace = memory;
  return CUdeviceptr(memory) % 256 == 0 && standin::onDevice(CUdeviceptr(memory), size) ? Success : InvalidValue;
}

int cublasSetMathMode(Handle *, int mode) { return mode == 16 ? Success : InvalidValue; }

int cublasGemmStridedBatchedEx(Handle *handle, int transA, int transB, int m, int n, int k, const float *alpha, char *A,
                               int aType, int lda, long strideA, char *B, int bType, int ldb, long strideB,
                               const float *beta, char *C, int cType, int ldc, long strideC, int batches, int compute,
                               int algorithm) {
  Matrix a{A, aType, transA, lda, strideA}, b{B, bType, transB, ldb, strideB}, c{C, cType, 0, ldc, strideC};
  bool fast = aType == Float32 && (compute == FastBFloat16 || compute == FastTF32);
  if (!handle->workspace || *alpha != 1 || *beta != 0 || algorithm != -1 || (compute != Exact && !fast) ||
      aType != bType || aType != cType || std::min({m, n, k, batches}) < 1 ||
      !a.valid(batches, m, k) || !b.valid(batches, k, n) || !c.valid(batches, m, n)) {
    return standin::violation("bad arguments to cuBLAS"), InvalidValue;
  }
  int dropped = compute == FastBFloat16 ? 16 : compute == FastTF32 || standin::setting("BAD_CUBLAS", 0) ? 13 : 0;
  auto operand = [=](float value) { return dropped ? roundOff(value, dropped) : value; };
  standin::note("cublas product");
  CUresult refused = standin::enqueue(handle->stream, [=] {
    for (long i = 0; i < long(batches) * m * n; i++) {
      long batch = i / m / n, row = i % m, column = i / m % n;
      float sum = 0;
      for (int d = 0; d < k; d++) sum += operand(a.get(a.index(batch, row, d))) * operand(b.get(b.index(batch, d, column)));
      c.set(c.index(batch, row, column), sum);
    }
  });
  return refused ? ExecutionFailed : Success;
}
}
