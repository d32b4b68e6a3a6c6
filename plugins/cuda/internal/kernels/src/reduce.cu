// Reductions, the positions of extremes, and running totals.
#include "codes.cuh"
#include "threads.cuh"

// A Tally is a result so far. Position is that of an extreme, or -1 before any element.
struct alignas(16) Tally {
  C value;
  int64 position;
};

struct Reduce {
  void *out;
  const T *x;
  Tally *partial;
  int64 code, last;  // last prefers the later of equal extremes
  int64 results, size;
  Divisor parts;  // a long reduction is cut in parts, which a second kernel joins
  int64 span;     // elements in a part
  Team team;
  Walk<1> kept, reduced;

  DEVICE Tally identity() const {
    switch (code) {
      case ReduceProd: return {C(1), -1};
      case ReduceMax: return {lowest<C>(), -1};
      case ReduceMin: return {highest<C>(), -1};
      default: return {C(0), -1};
    }
  }

  DEVICE Tally merge(Tally x, Tally y) const {
    switch (int(code)) {
      case ReduceSum: case ReduceMean: return {plus(x.value, y.value), 0};
      case ReduceProd: return {times(x.value, y.value), 0};
      case ReduceMax: return {larger(x.value, y.value), 0};
      case ReduceMin: return {smaller(x.value, y.value), 0};
    }
    if (x.position < 0 || y.position < 0) return x.position < 0 ? y : x;
    if (beats(x.value, y.value)) return x;
    if (beats(y.value, x.value)) return y;
    return (x.position > y.position) == bool(last) ? x : y;
  }

  DEVICE bool beats(C x, C y) const { return y == y && (x != x || (code == ArgMax ? x > y : x < y)); }

  // tally merges item(i) for i from start to end, over the whole team.
  template <class F> DEVICE Tally tally(int64 start, int64 end, F item) const {
    constexpr int Batch = 4;  // loads in flight
    Tally total = identity();
    ROLLED for (int64 i = start + team.lane(); i < end; i += Batch * team.lanes) {
      Tally items[Batch];
      UNROLL for (int j = 0; j < Batch; j++) items[j] = i + j * team.lanes < end ? item(i + j * team.lanes) : identity();
      UNROLL for (int j = 0; j < Batch; j++) total = merge(total, items[j]);
    }
    return team.combine(total, [&](Tally x, Tally y) { return merge(x, y); });
  }

  DEVICE void finish(int64 result, Tally total) const {
    if (code == ArgMax || code == ArgMin) {
      ((int64 *)out)[result] = total.position;
      return;
    }
    if (isFloat<C> && code == ReduceMean) total.value /= C(size);
    ((T *)out)[result] = narrow<T>(total.value);
  }
};

// Neighbouring teams take neighbouring results of one part.
KERNEL(reduce, Reduce) {
  int64 part = a.team.number() / a.results, result = a.team.number() - part * a.results;
  bool real = part < a.parts.value;
  const T *x = a.x + a.kept.locate(result);
  int64 start = part * a.span, end = real ? smaller(start + a.span, a.size) : 0;
  Tally total = a.tally(start, end, [&](int64 i) { return Tally{widen(x[a.reduced.locate(i)]), i}; });
  if (!real || a.team.lane() != 0) return;
  if (a.parts.value == 1) a.finish(result, total);
  else a.partial[result * a.parts.value + part] = total;
}

KERNEL(join, Reduce) {
  int64 result = a.team.number();
  bool real = result < a.results;
  Tally total = a.tally(0, real ? a.parts.value : 0, [&](int64 i) { return a.partial[result * a.parts.value + i]; });
  if (real && a.team.lane() == 0) a.finish(result, total);
}

struct Scan {
  T *out;
  const T *x;
  int64 code, reverse, exclusive;
  Lines lines;
  Team team;  // of neighbours within a warp
};

KERNEL(scan, Scan) {
  typedef Ring<T> R;
  int64 line = a.team.number(), size = a.lines.size.value, start = a.lines.start(line, size);
  int lane = a.team.lane(), lanes = a.team.lanes;
  R identity = a.code == CumProd, carried = identity;
  auto merge = [&](R x, R y) { return a.code == CumProd ? x * y : x + y; };
  ROLLED for (int64 first = 0; first < size; first += lanes) {
    int64 at = first + lane, offset = start + (a.reverse ? size - 1 - at : at) * a.lines.inner.value;
    bool real = line < a.lines.count && at < size;
    R total = real ? R(widen(a.x[offset])) : identity, before = carried;
    if (lane == 0) total = merge(carried, total);
    ROLLED for (int apart = 1; apart < lanes; apart *= 2) {
      R earlier = __shfl_up_sync(~0u, total, apart, lanes);
      if (lane >= apart) total = merge(earlier, total);
    }
    carried = total;
    if (lanes > 1) {
      R earlier = __shfl_up_sync(~0u, total, 1, lanes);
      if (lane > 0) before = earlier;
      carried = __shfl_sync(~0u, total, lanes - 1, lanes);
    }
    if (real) a.out[offset] = narrow<T>(C(a.exclusive ? before : total));
  }
}
