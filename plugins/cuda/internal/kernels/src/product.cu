// The tiled matrix product. With RIGHT defined as Patches it is a convolution: the right matrix,
// taps by result positions, is read straight from the image. A block makes DOWN by ACROSS squares
// of 64x64 results, on the tensor cores if TENSOR is set.
#include "output.cuh"

constexpr int Side = 64, Depth = 16, Pitch = 4;  // Pitch spreads the rows over the banks

struct Strides { int64 line, depth; };  // a line is a row on the left and a column on the right

struct Product {
  const T *left, *right;
  C *partial;
  Output output;
  int64 rows, columns, depth;
  Divisor rowTiles, columnTiles;
  Divisor parts;  // with few tiles the depth is cut in parts, which a second kernel joins
  int64 span;     // the depth of a part: a multiple of Depth
  Strides leftStrides, rightStrides;  // for Patches: between images, and between channels
  Window window;
  Walk<2> batch;
};

// A reader fetches, at each step, every 16th line of a tile at one depth.
template <int Squares> struct Reader {
  static constexpr int Count = Squares * Side / 16, Row = Squares * Side + Pitch;
  int line, depth;
  T fetched[Count];

  DEVICE Reader(bool alongDepth)
      : line(alongDepth ? threadIdx.x / 16 : threadIdx.x % 16), depth(alongDepth ? threadIdx.x % 16 : threadIdx.x / 16) {}

  DEVICE void post(C *tile) const {
    UNROLL for (int i = 0; i < Count; i++) {
      C value = widen(fetched[i]);
#if TENSOR
      if (!isHalf<T>) value = roundToTF32(value);  // both 16-bit types fit TF32 exactly
#endif
      tile[depth * Row + line + 16 * i] = value;
    }
  }
};

template <int Squares> struct Matrix : Reader<Squares> {
  const T *data;
  Strides strides;
  int lines;  // that remain, from this thread's first

  DEVICE Matrix(const Product &, const T *matrix, Strides strides, int64 first, int64 count)
      : Reader<Squares>(strides.depth == 1), data(matrix + (first + this->line) * strides.line), strides(strides),
        lines(smaller(count - first, int64(Squares * Side)) - this->line) {}

  DEVICE void fetch(int64 from, int64 end) {
    const T *at = data + (from + this->depth) * strides.depth;
    int limit = from + this->depth < end ? lines : 0;
    UNROLL for (int i = 0; i < this->Count; i++, at += 16 * strides.line) this->fetched[i] = 16 * i < limit ? *at : T{};
  }
};

template <int Squares> struct Patches : Reader<Squares> {
  const Window &window;
  int64 channelStride;
  const T *corner[Reader<Squares>::Count];
  int origin[Reader<Squares>::Count][3];

  DEVICE Patches(const Product &a, const T *images, Strides strides, int64 first, int64 count)
      : Reader<Squares>(false), window(a.window), channelStride(strides.depth) {
    UNROLL for (int i = 0; i < this->Count; i++) {
      int64 image = smaller(first + this->line + 16 * i, count - 1);
      window.origin(a.output.positions.take(image), origin[i]);
      corner[i] = images + image * strides.line + window.offset(origin[i][0], origin[i][1], origin[i][2]);
    }
  }

  DEVICE void fetch(int64 from, int64 end) {
    int64 channel = from + this->depth;
    bool real = channel < end;
    int tap[3];
    UNROLL for (int d = 0; d < 3; d++) {
      tap[d] = window.axis[d].taps.value > 1 ? int(window.axis[d].taps.take(channel)) * int(window.axis[d].dilation) : 0;
    }
    int64 offset = channel * channelStride + window.offset(tap[0], tap[1], tap[2]);
    UNROLL for (int i = 0; i < this->Count; i++) {
      bool inside = real;
      UNROLL for (int d = 0; d < 3; d++) inside &= window.inside(d, origin[i][d] + tap[d]);
      this->fetched[i] = inside ? corner[i][offset] : T{};
    }
  }
};

constexpr int LeftRow = Reader<DOWN>::Row, RightRow = Reader<ACROSS>::Row, SquareRow = Side + Pitch;

// Sums are a thread's 16 results in each square.
struct Sums {
  C at[DOWN][ACROSS][16] = {};

#if TENSOR
  // A warp has 32x16 results, as four fragments of 16x8.
  int row = threadIdx.x / 128 * 32 + threadIdx.x % 32 / 4, column = threadIdx.x / 32 % 4 * 16;

  DEVICE int place(int i) const {
    return (row + i / 8 * 16 + i / 2 % 2 * 8) * SquareRow + column + i / 4 % 2 * 8 + threadIdx.x % 4 * 2 + i % 2;
  }

  // Depths 2t and 2t+1 stand in for the fragments' t and t+4, which avoids bank conflicts.
  DEVICE void add(const C *left, const C *right) {
    UNROLL for (int step = 0; step < Depth; step += 8) {
      int k = step + threadIdx.x % 4 * 2;
      float x[2 * DOWN][4], y[2 * ACROSS][2];
      UNROLL for (int m = 0; m < 2 * DOWN; m++) UNROLL for (int i = 0; i < 4; i++) {
        x[m][i] = left[(k + i / 2) * LeftRow + m / 2 * Side + m % 2 * 16 + i % 2 * 8 + row];
      }
      UNROLL for (int n = 0; n < 2 * ACROSS; n++) UNROLL for (int i = 0; i < 2; i++) {
        y[n][i] = right[(k + i) * RightRow + n / 2 * Side + n % 2 * 8 + column + threadIdx.x % 32 / 4];
      }
      UNROLL for (int m = 0; m < 2 * DOWN; m++) UNROLL for (int n = 0; n < 2 * ACROSS; n++) {
        multiplyTF32(&at[m / 2][n / 2][m % 2 * 8 + n % 2 * 4], x[m], y[n]);
      }
    }
  }
#else
  // A thread has 4x4 results, and a warp 16x32, so that its loads are mostly broadcasts.
  int row = (threadIdx.x / 64 * 4 + threadIdx.x % 32 / 8) * 4, column = (threadIdx.x / 32 % 2 * 8 + threadIdx.x % 8) * 4;

  DEVICE int place(int i) const { return (row + i / 4) * SquareRow + column + i % 4; }

  DEVICE void add(const C *left, const C *right) {
    UNROLL for (int k = 0; k < Depth; k++) {
      Pack<C, 4> x[DOWN], y[ACROSS];
      UNROLL for (int m = 0; m < DOWN; m++) x[m] = *(const Pack<C, 4> *)&left[k * LeftRow + m * Side + row];
      UNROLL for (int n = 0; n < ACROSS; n++) y[n] = *(const Pack<C, 4> *)&right[k * RightRow + n * Side + column];
      UNROLL for (int m = 0; m < DOWN; m++) UNROLL for (int n = 0; n < ACROSS; n++) {
        UNROLL for (int i = 0; i < 16; i++) at[m][n][i] = plus(at[m][n][i], times(x[m].at[i / 4], y[n].at[i % 4]));
      }
    }
  }
#endif
};

// storeSquare writes results out of shared memory, so that neighbours write neighbours.
DEVICE void storeSquare(const Product &a, const C *square, int64 batch, int64 part, int64 top, int64 left) {
  int column = threadIdx.x % Side, rows = smaller(a.rows - top, int64(Side));
  int64 image = left + column;
  if (image >= a.columns) return;
  int64 position = a.output.positions.take(image);
  _Pragma("unroll 2") for (int row = threadIdx.x / Side; row < rows; row += Threads / Side) {
    int64 channel = batch * a.rows + top + row, offset = a.output.offset(image, channel, position);
    C value = square[row * SquareRow + column];
    if (a.parts.value > 1) a.partial[part * a.output.count + offset] = value;
    else a.output.store(value, offset, channel, position);
  }
}

KERNEL(multiply, Product) {
  constexpr int Stage = Depth * (LeftRow + RightRow);
  static_assert(2 * Stage >= Side * SquareRow, "a square of results must fit where the tiles were");
  __shared__ Pack<C, 4> memory[2 * Stage / 4];
  C *shared = (C *)memory;

  int64 batch = blockIdx.x, offset[2];
  int64 top = a.rowTiles.take(batch) * DOWN * Side, first = a.columnTiles.take(batch) * ACROSS * Side;
  int64 part = a.parts.take(batch), from = part * a.span, end = smaller(from + a.span, a.depth);
  a.batch.locate(batch, offset);
  Matrix<DOWN> left(a, a.left + offset[0], a.leftStrides, top, a.rows);
  RIGHT<ACROSS> right(a, a.right + offset[1], a.rightStrides, first, a.columns);

  // Each step's loads are in flight while the step before it multiplies. With two stages, one
  // barrier a step is enough.
  Sums sums;
  left.fetch(from, end), right.fetch(from, end);
  ROLLED for (int stage = 0; from < end; stage ^= 1) {
    C *tiles = shared + stage * Stage;
    left.post(tiles), right.post(tiles + Depth * LeftRow);
    __syncthreads();
    from += Depth;
    left.fetch(from, end), right.fetch(from, end);
    sums.add(tiles, tiles + Depth * LeftRow);
  }

  UNROLL for (int m = 0; m < DOWN; m++) UNROLL for (int n = 0; n < ACROSS; n++) {
    __syncthreads();
    UNROLL for (int i = 0; i < 16; i++) shared[sums.place(i)] = sums.at[m][n][i];
    __syncthreads();
    storeSquare(a, shared, batch, part, top + m * Side, first + n * Side);
  }
}

KERNEL(join, Product) {
  int64 offset = threadNumber(), image = offset;
  if (offset >= a.output.count) return;
  C sum = 0;
  _Pragma("unroll 8") for (int part = 0; part < int(a.parts.value); part++) {
    sum = plus(sum, a.partial[part * a.output.count + offset]);
  }
  int64 position = a.output.positions.take(image), channel = a.output.channels.take(image);
  a.output.store(sum, offset, channel, position);
}
