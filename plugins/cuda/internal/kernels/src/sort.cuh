// What the operators that sort share. They fill lines of entries, which sort.cu puts in order.
#pragma once
#include "threads.cuh"

struct alignas(16) Entry {
  uint64 key;
  int64 position;
};
