// Attention in one pass over the keys, with a running softmax, so the scores never reach memory.
#include "threads.cuh"

struct Strides { int64 row, column; };

struct Attention {
  T *out;
  const T *q, *k, *v, *mask;
  uint64 scale;
  int64 queries, keys, depth, width;  // L, S, D and E
  Divisor queryTiles, widthTiles;
  Strides outStrides, qStrides, kStrides, vStrides, maskStrides;
  Walk<5> batch;
};

// A block takes Span columns of the result, and the keys 32 at a time: one for each lane.
constexpr int Warps = Threads / 32, Columns = sizeof(C) > 4 ? 2 : 4, Span = 32 * Columns;

// element reads a matrix as if it went on in zeros.
DEVICE C element(const T *matrix, Strides strides, int64 row, int64 rows, int64 column, int64 columns) {
  return row < rows && column < columns ? widen(matrix[row * strides.row + column * strides.column]) : C(0);
}

// An Attender is one lane's part in the Rows queries of its warp.
template <int Rows> struct Attender {
  struct Tiles {
    Pack<C, Rows> q[Warps][32], weight[Warps][32];  // by depth, and by key
    C k[32][33], v[32][Span];
  };

  const Attention &a;
  Tiles &tiles;
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  int64 query, column, offset[5];
  C top[Rows], total[Rows] = {}, sum[Rows][Columns] = {};

  DEVICE Attender(const Attention &a, Tiles &tiles) : a(a), tiles(tiles) {
    int64 block = blockIdx.x;
    query = (a.queryTiles.take(block) * Warps + warp) * Rows;
    column = a.widthTiles.take(block) * Span + lane;
    a.batch.locate(block, offset);
    UNROLL for (int r = 0; r < Rows; r++) top[r] = lowest<C>();
  }

  DEVICE void loadValues(int64 first) {
    UNROLL for (int i = 0; i < 32 / Warps; i++) {
      int key = warp + i * Warps;
      UNROLL for (int c = 0; c < Columns; c++) {
        tiles.v[key][lane + 32 * c] = element(a.v + offset[3], a.vStrides, first + key, a.keys, column + 32 * c, a.width);
      }
    }
  }

  DEVICE void multiplyKeys(int64 first, C *score) {
    ROLLED for (int64 d = 0; d < a.depth; d += 32) {
      UNROLL for (int i = 0; i < 32 / Warps; i++) {
        int key = warp + i * Warps;
        tiles.k[key][lane] = element(a.k + offset[2], a.kStrides, first + key, a.keys, d + lane, a.depth);
      }
      UNROLL for (int r = 0; r < Rows; r++) {
        tiles.q[warp][lane].at[r] = element(a.q + offset[1], a.qStrides, query + r, a.queries, d + lane, a.depth);
      }
      __syncthreads();
      _Pragma("unroll 8") for (int i = 0; i < 32; i++) {
        Pack<C, Rows> q = tiles.q[warp][i];
        UNROLL for (int r = 0; r < Rows; r++) score[r] += q.at[r] * tiles.k[lane][i];
      }
      __syncthreads();
    }
  }

  // weigh turns scores into weights, and scales what came before to match. Total is by lane.
  DEVICE void weigh(int64 key, const C *score) {
    UNROLL for (int r = 0; r < Rows; r++) {
      C s = score[r] * fromBits<C>(a.scale);
      if (a.mask) s += element(a.mask + offset[4], a.maskStrides, query + r, a.queries, key, a.keys);
      if (key >= a.keys) s = lowest<C>();
      C highest = Team{32, 1}.combine(larger(top[r], s), [](C x, C y) { return larger(x, y); });
      C shift = highest == lowest<C>() ? 0 : highest, fade = exp(top[r] - shift), weight = exp(s - shift);
      top[r] = highest, total[r] = total[r] * fade + weight;
      UNROLL for (int c = 0; c < Columns; c++) sum[r][c] *= fade;
      tiles.weight[warp][lane].at[r] = weight;
    }
  }

  DEVICE void addValues() {
    _Pragma("unroll 4") for (int key = 0; key < 32; key++) {
      Pack<C, Rows> weight = tiles.weight[warp][key];
      UNROLL for (int c = 0; c < Columns; c++) {
        if (column - lane + 32 * c >= a.width) break;
        UNROLL for (int r = 0; r < Rows; r++) sum[r][c] += weight.at[r] * tiles.v[key][lane + 32 * c];
      }
    }
  }

  DEVICE void store() {
    UNROLL for (int r = 0; r < Rows; r++) {
      C all = a.keys ? Team{32, 1}.combine(total[r], [](C x, C y) { return x + y; }) : 1;
      T *row = a.out + offset[0] + (query + r) * a.outStrides.row;
      UNROLL for (int c = 0; c < Columns; c++) {
        int64 at = column + 32 * c;
        if (query + r < a.queries && at < a.width) row[at * a.outStrides.column] = narrow<T>(sum[r][c] / all);
      }
    }
  }
};

KERNEL(attend, Attention) {
  __shared__ Attender<ROWS>::Tiles tiles;
  Attender<ROWS> attender(a, tiles);
  ROLLED for (int64 first = 0; first < a.keys; first += 32) {
    C score[ROWS] = {};
    attender.loadValues(first);
    attender.multiplyKeys(first, score);
    attender.weigh(first + attender.lane, score);
    __syncthreads();
    attender.addValues();
    __syncthreads();
  }
  attender.store();
}
