// The loop of every elementwise kernel.
#pragma once
#include "threads.cuh"

// A thread takes Width neighbours of the innermost axis: 16 bytes, for the types that count.
constexpr int Width = sizeof(T) <= 2 ? 8 : 4;

// A Map describes a result, which is tensor 0, and N-1 operands of its shape.
template <int N> struct Map {
  void *data[N];
  int64 packs;
  int64 length, step[N];  // of the innermost axis
  Walk<N> walk;           // over packs
};

// A Run is one thread's share of a map.
template <int N> struct Run {
  const Map<N> &map;
  int64 offset[N];
  int length = 0;

  DEVICE Run(const Map<N> &map) : map(map) {
    int64 pack = threadNumber();
    if (pack >= map.packs) return;
    map.walk.locate(pack, offset);
    int64 within = map.walk.rank > 1 ? map.walk.axis[0].size.take(pack) : pack;
    length = smaller(map.length - within * Width, int64(Width));
  }

  template <class V> DEVICE bool whole(int tensor, const V *first) const {
    return map.step[tensor] == 1 && length == Width && uint64(first) % alignof(Pack<V, Width>) == 0;
  }

  template <class V> DEVICE Pack<V, Width> load(int tensor) const {
    const V *first = (const V *)map.data[tensor] + offset[tensor];
    if (whole(tensor, first)) return *(const Pack<V, Width> *)first;
    Pack<V, Width> pack;
    UNROLL for (int i = 0; i < Width; i++) {
      pack.at[i] = *first;
      if (i + 1 < length) first += map.step[tensor];
    }
    return pack;
  }

  // store writes element(i) for each i.
  template <class V, class F> DEVICE void store(F element) const {
    Pack<V, Width> pack;
    UNROLL for (int i = 0; i < Width; i++) pack.at[i] = element(i);
    V *first = (V *)map.data[0] + offset[0];
    if (whole(0, first)) {
      *(Pack<V, Width> *)first = pack;
      return;
    }
    UNROLL for (int i = 0; i < Width; i++) {
      if (i < length) first[i * map.step[0]] = pack.at[i];
    }
  }
};
