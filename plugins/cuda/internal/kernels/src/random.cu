// Random numbers from Philox-4x32-10. A thread makes one block of four.
#include "threads.cuh"

struct Random {
  float *out;
  int64 count, normal;
  uint64 seed, offset;
};

DEVICE void philox(uint64 seed, uint64 counter, uint32 *w) {
  uint32 low = seed, high = seed >> 32;
  w[0] = counter, w[1] = counter >> 32, w[2] = w[3] = 0;
  UNROLL for (int round = 0; round < 10; round++, low += 0x9e3779b9, high += 0xbb67ae85) {
    uint64 first = uint64(w[0]) * 0xd2511f53, second = uint64(w[2]) * 0xcd9e8d57;
    w[0] = uint32(second >> 32) ^ w[1] ^ low, w[1] = second;
    w[2] = uint32(first >> 32) ^ w[3] ^ high, w[3] = first;
  }
}

KERNEL(randomize, Random) {
  int64 first = threadNumber() * 4;
  if (first >= a.count) return;
  uint32 words[4];
  philox(a.seed, a.offset + threadNumber(), words);
  UNROLL for (int i = 0; i < 4; i += 2) {
    float u = float(words[i] >> 8) / (1 << 24), v = float(words[i + 1] >> 8) / (1 << 24);
    if (a.normal) {
      float radius = sqrt(-2 * log(1 - u));
      u = radius * cospif(2 * v), v = radius * sinpif(2 * v);
    }
    if (first + i < a.count) a.out[first + i] = u;
    if (first + i + 1 < a.count) a.out[first + i + 1] = v;
  }
}
