// A stable merge sort, and the operators around it that have one element type.
#include "sort.cuh"

struct Merge {
  Entry *out;
  const Entry *in;
  int64 count, width;
  Divisor size;
};

// merge joins sorted runs of width entries in pairs. Each entry finds its place in the other run.
KERNEL(merge, Merge) {
  int64 number = threadNumber(), line = number;
  if (number >= a.count) return;
  int64 at = a.size.take(line), start = number - at;
  Entry entry = a.in[number];
  bool second = at & a.width;
  int64 other = smaller((at ^ a.width) & -a.width, a.size.value);
  int64 low = other, high = smaller(other + a.width, a.size.value);
  while (low < high) {
    int64 middle = (low + high) / 2;
    uint64 key = a.in[start + middle].key;
    if (key < entry.key || (second && key == entry.key)) low = middle + 1;
    else high = middle;
  }
  a.out[start + (at & ~a.width) + low - other] = entry;
}

struct Destinations {
  Entry *entries;
  const void *indices;
  Faults *faults;
  Lines lines;
  Indices along;
};

// destinations keys a scatter's updates by where they go. Bad indices sort last.
KERNEL(destinations, Destinations) {
  int64 number = threadNumber(), line = number, at = a.lines.size.take(line);
  if (line >= a.lines.count) return;
  int64 offset = a.lines.start(line, a.lines.size.value) + at * a.lines.inner.value;
  a.entries[number] = {uint64(a.along.read(a.indices, offset, a.faults)), offset};
}

struct Suppress {
  int64 *out;
  Entry *entries;  // each class's boxes, best first
  const float *boxes, *scores, *overlap, *threshold;
  int64 classes, size, limit;
};

struct Box {
  float top, left, bottom, right;

  DEVICE Box(const float *c)
      : top(smaller(c[0], c[2])), left(smaller(c[1], c[3])), bottom(larger(c[0], c[2])), right(larger(c[1], c[3])) {}

  // A fused multiply-add could tip an overlap that equals its limit.
  DEVICE float area() const { return __fmul_rn(bottom - top, right - left); }

  DEVICE float overlap(const Box &b) const {
    float height = smaller(bottom, b.bottom) - larger(top, b.top), width = smaller(right, b.right) - larger(left, b.left);
    float common = __fmul_rn(larger(height, 0.f), larger(width, 0.f));
    return common == 0 ? 0 : common / (area() + b.area() - common);
  }
};

// suppress gives each class a block. A box that is out of the running has its position set to -1.
KERNEL(suppress, Suppress) {
  int64 line = blockIdx.x, picked = 0, *out = a.out + line * a.limit;
  Entry *entries = a.entries + line * a.size;
  const float *boxes = a.boxes + line / a.classes * a.size * 4, *scores = a.scores + line * a.size;
  for (int64 i = 0; i < a.size && picked < a.limit; i++) {
    int64 best = entries[i].position;
    if (best < 0 || scores[best] != scores[best]) continue;
    if (!(scores[best] > *a.threshold)) break;
    if (threadIdx.x == 0) out[picked] = best;
    picked++;
    Box box(boxes + 4 * best);
    for (int64 j = i + 1 + threadIdx.x; j < a.size; j += Threads) {
      int64 other = entries[j].position;
      if (other >= 0 && box.overlap(Box(boxes + 4 * other)) > *a.overlap) entries[j].position = -1;
    }
    __syncthreads();
  }
  for (int64 i = picked + threadIdx.x; i < a.limit; i += Threads) out[i] = -1;
}
