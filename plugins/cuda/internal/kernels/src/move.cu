// Operators that only move elements, and so need one module for each element size.
#include "map.cuh"
#include "resize.cuh"

KERNEL(copy, Map<2>) {
  Run<2> run(a);
  if (!run.length) return;
  auto x = run.load<T>(1);
  run.store<T>([&](int i) { return x.at[i]; });
}

KERNEL(where, Map<4>) {
  Run<4> run(a);
  if (!run.length) return;
  auto x = run.load<T>(1), y = run.load<T>(2);
  auto condition = run.load<uint8>(3);
  run.store<T>([&](int i) { return condition.at[i] ? x.at[i] : y.at[i]; });
}

// A fill is a sequence whose step is 0. With any other step the result must be row-major.
struct Sequence {
  Map<1> map;
  uint64 first, step;
};

KERNEL(sequence, Sequence) {
  Run<1> run(a.map);
  if (!run.length) return;
  run.store<T>([&](int i) { return T(a.first + (run.offset[0] + i) * a.step); });
}

enum PadMode { Constant, Reflect, Edge, Wrap };

struct Pad {
  T *out;
  const T *x, *value;
  int64 count, mode, rank;
  struct {
    Divisor size;
    int64 before, cut, kept, stride;
  } axis[MaxRank];  // innermost first
};

DEVICE int64 modulo(int64 n, int64 period) { return (n % period + period) % period; }

KERNEL(pad, Pad) {
  int64 number = threadNumber(), rest = number, offset = 0;
  if (number >= a.count) return;
  ROLLED for (int d = 0; d < int(a.rank); d++) {
    int64 at = a.axis[d].size.take(rest) - a.axis[d].before, kept = a.axis[d].kept;
    if (at < 0 || at >= kept) {
      if (a.mode == Constant) {
        a.out[number] = a.value ? *a.value : T(0);
        return;
      }
      if (a.mode == Edge || kept == 1) at = at < 0 ? 0 : kept - 1;
      else at = modulo(at, a.mode == Wrap ? kept : 2 * kept - 2);
      if (at >= kept) at = 2 * kept - 2 - at;
    }
    offset += (at + a.axis[d].cut) * a.axis[d].stride;
  }
  a.out[number] = a.x[offset];
}

// Gather and GatherElements differ only in the strides of the walk.
struct Gather {
  T *out;
  const T *x;
  const void *indices;
  Faults *faults;
  int64 count, stride;
  Indices along;
  Walk<2> walk;  // x, then the indices
};

KERNEL(gather, Gather) {
  int64 number = threadNumber(), offset[2];
  if (number >= a.count) return;
  a.walk.locate(number, offset);
  int64 at = a.along.read(a.indices, offset[1], a.faults);
  a.out[number] = at < 0 ? T(0) : a.x[offset[0] + at * a.stride];
}

// Kernel arguments can be recorded in a graph, which a copy from the host's heap cannot.
struct Table {
  T *out;
  int64 count;
  uint64 words[480];
};

KERNEL(table, Table) {
  if (threadNumber() < a.count) a.out[threadNumber()] = T(a.words[threadNumber()]);
}
