// The halves of TopK and ScatterElements that depend on the element type.
#include "codes.cuh"
#include "sort.cuh"

// keyOf orders values as unsigned integers, with NaN highest and both zeros equal.
template <class V> DEVICE uint64 keyOf(V v) {
  constexpr uint64 Top = 1ull << 63;
  if constexpr (isFloat<V>) {
    uint64 bits = __double_as_longlong(v == 0 ? 0.0 : double(v));
    return v != v ? ~0ull : bits & Top ? ~bits : bits | Top;
  } else {
    return isSigned<V> ? uint64(v) ^ Top : uint64(v);
  }
}

struct Keys {
  Entry *entries;
  const T *x;
  Lines lines;
  int64 ascending;
};

KERNEL(keys, Keys) {
  int64 number = threadNumber(), line = number, at = a.lines.size.take(line);
  if (line >= a.lines.count) return;
  uint64 key = keyOf(widen(a.x[a.lines.start(line, a.lines.size.value) + at * a.lines.inner.value]));
  a.entries[number] = {a.ascending ? key : ~key, at};
}

struct Top {
  T *values;
  int64 *positions;
  const T *x;
  const Entry *entries;
  Lines lines;  // of the results
  int64 size;   // of the operand's lines
};

KERNEL(top, Top) {
  int64 line = threadNumber(), at = a.lines.size.take(line);
  if (line >= a.lines.count) return;
  int64 position = a.entries[line * a.size + at].position;
  int64 offset = a.lines.start(line, a.lines.size.value) + at * a.lines.inner.value;
  a.values[offset] = a.x[a.lines.start(line, a.size) + position * a.lines.inner.value];
  a.positions[offset] = position;
}

struct Scatter {
  T *out;
  const T *updates;
  const Entry *entries;
  int64 code, count, stride;
  Divisor size;
  Walk<1> lines;  // where each line of updates goes
};

// scatter lets the first of the updates to one position apply them all, in order.
KERNEL(scatter, Scatter) {
  int64 number = threadNumber(), line = number;
  if (number >= a.count) return;
  int64 at = a.size.take(line), key = a.entries[number].key;
  if (key < 0 || (at > 0 && a.entries[number - 1].key == key)) return;
  T *target = a.out + a.lines.locate(line) + key * a.stride;
  C value = widen(*target);
  for (; at < a.size.value && a.entries[number].key == key; at++, number++) {
    C update = widen(a.updates[a.entries[number].position]);
    switch (a.code) {
      case Add: value = plus(value, update); break;
      case Mul: value = times(value, update); break;
      case Max: value = larger(value, update); break;
      case Min: value = smaller(value, update); break;
      default: value = update;
    }
  }
  *target = narrow<T>(value);
}
