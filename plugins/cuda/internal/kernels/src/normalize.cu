// Softmax and the normalisations. A team takes a line, and reads it again from the cache.
#include "codes.cuh"
#include "resize.cuh"

struct Normalize {
  T *out;
  const T *x, *scale, *bias;
  int64 code;
  uint64 epsilon;
  Lines lines;
  Team team;
};

// A Line is one lane's share of a line. Teams past the last line have none, but still combine.
struct Line {
  const Normalize &a;
  int64 start, size;

  DEVICE Line(const Normalize &a) : a(a) {
    start = a.lines.start(a.team.number(), a.lines.size.value);
    size = a.team.number() < a.lines.count ? a.lines.size.value : 0;
  }

  template <class F> DEVICE void each(F visit) const {
    _Pragma("unroll 4") for (int64 i = a.team.lane(); i < size; i += a.team.lanes) {
      int64 offset = start + i * a.lines.inner.value;
      visit(widen(a.x[offset]), i, offset);
    }
  }

  template <class F> DEVICE C sum(F term) const {
    C total = 0;
    each([&](C x, int64, int64) { total += term(x); });
    return a.team.combine(total, [](C x, C y) { return x + y; });
  }

  template <class F> DEVICE void store(F result) const {
    each([&](C x, int64 i, int64 offset) { a.out[offset] = narrow<T>(result(x, i)); });
  }
};

KERNEL(softmax, Normalize) {
  Line line(a);
  C top = lowest<C>();
  line.each([&](C x, int64, int64) { top = larger(top, x); });
  top = a.team.combine(top, [](C x, C y) { return larger(x, y); });
  C total = line.sum([&](C x) { return exp(x - top); }), logarithm = log(total), share = 1 / total;
  line.store([&](C x, int64) { return a.code == LogSoftmax ? x - top - logarithm : exp(x - top) * share; });
}

KERNEL(normalize, Normalize) {
  Line line(a);
  C size = a.lines.size.value, mean = 0;
  if (a.code == LayerNorm) mean = line.sum([](C x) { return x; }) / size;
  C variance = line.sum([&](C x) { return (x - mean) * (x - mean); }) / size;
  C factor = 1 / sqrt(variance + fromBits<C>(a.epsilon));
  line.store([&](C x, int64 i) {
    x = (x - mean) * factor;
    if (a.scale) x *= widen(a.scale[i]);
    return a.bias ? x + widen(a.bias[i]) : x;
  });
}
