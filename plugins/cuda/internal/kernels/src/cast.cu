// Cast, from T to every type.
#include "map.cuh"

// roundToOdd narrows v so that rounding it again, to 16 bits, gives what rounding v once would.
template <class V> DEVICE float roundToOdd(V v) {
  if constexpr (same<V, float> || sizeof(V) < 4) {
    return v;
  } else {
    float cut;
    if constexpr (isFloat<V>) cut = __double2float_rz(v);
    else if constexpr (isSigned<V>) cut = __ll2float_rz(v);
    else cut = __ull2float_rz(v);
    return __uint_as_float(__float_as_uint(cut) | (V(cut) != v));
  }
}

template <class To, class From> DEVICE To convert(From v) {
  if constexpr (isHalf<To>) {
    return narrow<To>(roundToOdd(v));
  } else if constexpr (isFloat<From> && !isFloat<To> && !same<To, bool>) {
    if (v >= From(highest<To>())) return highest<To>();
    if (v <= From(lowest<To>())) return lowest<To>();
    return v == v ? To(v) : To(0);
  } else {
    return To(v);
  }
}

template <class To> DEVICE void cast(const Map<2> &map) {
  Run<2> run(map);
  if (!run.length) return;
  auto x = run.load<T>(1);
  run.store<To>([&](int i) { return convert<To>(widen(x.at[i])); });
}

#define CAST(To) KERNEL(to_##To, Map<2>) { cast<To>(a); }
CAST(float32) CAST(float64) CAST(float16) CAST(bfloat16) CAST(bool)
CAST(int8) CAST(int16) CAST(int32) CAST(int64) CAST(uint8) CAST(uint16) CAST(uint32) CAST(uint64)
