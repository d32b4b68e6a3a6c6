// Resize. The host works out where each result samples each axis, and passes that as a table.
#pragma once
#include "threads.cuh"

struct Resize {
  T *out;
  const T *x;
  const double *samples;
  int64 count, rank;
  struct {
    Divisor size;
    int64 stride, table;  // table is where its samples start, or -1 if the axis stays as it is
  } axis[MaxRank];        // innermost first

  // corner returns the offset of one of the elements around a result, and its weight. Each bit of
  // choice picks a side on an axis where the sample falls between two; sides counts those axes.
  DEVICE int64 corner(int64 number, int choice, C &weight, int &sides) const {
    int64 offset = 0;
    weight = 1, sides = 0;
    ROLLED for (int d = 0; d < int(rank); d++) {
      int64 at = axis[d].size.take(number);
      if (axis[d].table >= 0) {
        double sample = samples[axis[d].table + at];
        at = int64(sample);
        if (double part = sample - at; part > 0) {
          bool high = choice >> sides++ & 1;
          at += high, weight *= C(high ? part : 1 - part);
        }
      }
      offset += at * axis[d].stride;
    }
    return offset;
  }
};

KERNEL(resize, Resize) {
  int64 number = threadNumber();
  if (number >= a.count) return;
  C weight, sum = 0;
  int sides = 0;
  ROLLED for (int choice = 0; choice < 1 << sides; choice++) {
    C value = widen(a.x[a.corner(number, choice, weight, sides)]);
    sum = sides ? sum + weight * value : value;
  }
  a.out[number] = narrow<T>(sum);
}
