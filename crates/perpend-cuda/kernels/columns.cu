// Sums and copies that take each column on its own, or in pairs. A block has 256 threads.

constexpr int THREADS = 256, SIDE = 16;

// A column of a table, as (value - shift) scale.
struct Pick {
    Index column;
    double shift, scale;

    // Exact. A dropped row may be far out of range, but NaN in it must still show.
    __device__ Pair of(const Table& table, Index row) const {
        double value = table(row, column);
        return table.weight(row) > 0.0 ? two_sum(value * scale, -shift * scale) : Pair{value * 0.0, 0.0};
    }
};

// A thread's column, its first row and its step. A block has `across` columns: with a warp's worth,
// neighbours share a row, and with fewer they share a column.
struct Lane {
    Index column, first, step;

    __device__ explicit Lane(int across) {
        int down = THREADS / across, t = threadIdx.x;
        column = Index(blockIdx.x) * across + (across == WARP ? t % across : t / down);
        first = Index(blockIdx.y) * down + (across == WARP ? t / across : t % down);
        step = Index(gridDim.y) * down;
    }
};

// For each lane: the least and the greatest counted value, and the sums of w d and w d^2, where d is
// the distance from the shift.
extern "C" __global__ void survey(Table table, const Pick* picks, Index size, int across,
                                  double per_weight, double* parts) {
    Lane lane(across);
    if (lane.column >= size) return;
    Pick pick = picks[lane.column];
    double least = pick.shift, most = pick.shift, sum = 0.0, square = 0.0;
#pragma unroll 4
    for (Index row = lane.first; row < table.rows; row += lane.step) {
        double value = table(row, pick.column), weight = table.weight(row);
        if (weight > 0.0) least = fmin(least, value), most = fmax(most, value);
        double weighted = weight * per_weight * (value - pick.shift);
        sum += weighted;
        square = fma(weighted, value - pick.shift, square);
    }
    double* part = parts + 4 * (lane.first * size + lane.column);
    part[0] = least, part[1] = most, part[2] = sum, part[3] = square;
}

// Copies the picked columns, each row times the root of its weight, and adds zeros up to `height`.
extern "C" __global__ void copy(Table table, const Pick* picks, Index size, int across, Index height,
                                Index row_step, Index column_step, double* __restrict__ block) {
    Lane lane(across);
    if (lane.column >= size) return;
    Pick pick = picks[lane.column];
#pragma unroll 4
    for (Index place = lane.first; place < height; place += lane.step) {
        double value = 0.0;
        if (place < table.rows) {
            Index row = table.row_at(place);
            value = pick.of(table, row).high;
            if (table.weights) value *= sqrt(table.weights[row]);
        }
        block[place * row_step + lane.column * column_step] = value;
    }
}

// The lower triangle of the sums of w z z', as pairs. A block has a square of SIDE by SIDE sums, and
// each layer of blocks writes two parts: the high words, and the low.
extern "C" __global__ void extended_products(Table table, const Pick* picks, Index size, double* parts) {
    if (blockIdx.x > blockIdx.y) return;
    __shared__ Pair weighted[SIDE][SIDE], plain[SIDE][SIDE];
    int a = threadIdx.x / SIDE, b = threadIdx.x % SIDE;
    Index top = Index(blockIdx.y) * SIDE, left = Index(blockIdx.x) * SIDE;
    Pair sum = {};
    for (Index first = Index(blockIdx.z) * SIDE; first < table.rows; first += Index(gridDim.z) * SIDE) {
        Index row = first + a;
        bool exists = row < table.rows;
        weighted[a][b] = exists && top + b < size ? picks[top + b].of(table, row) * table.weight(row) : Pair{};
        plain[a][b] = exists && left + b < size ? picks[left + b].of(table, row) : Pair{};
        __syncthreads();
        Pair run = {};
        for (int k = 0; k < SIDE; k++) run = run + weighted[k][a] * plain[k][b];
        sum = sum + run;
        __syncthreads();
    }
    Index i = top + a, j = left + b, entries = size * (size + 1) / 2;
    if (j > i || i >= size) return;
    double* entry = parts + Index(blockIdx.z) * 2 * entries + i * (i + 1) / 2 + j;
    entry[0] = sum.high, entry[entries] = sum.low;
}

// Adds `count` parts of `width` numbers to the totals: their high words, and then their low.
extern "C" __global__ void add_up(const double* __restrict__ parts, Index count, Index width, int is_first,
                                  double* totals) {
    __shared__ Pair sums[THREADS];
    Lane lane(WARP);
    Index j = lane.column;
    Pair sum = {};
#pragma unroll 4
    for (Index part = lane.first; part < count && j < width; part += lane.step) {
        sum = sum + Pair{parts[part * width + j], 0.0};
    }
    sums[threadIdx.x] = sum;
    __syncthreads();
    if (lane.first > 0 || j >= width) return;
    for (int k = 1; k < lane.step && k < count; k++) sum = sum + sums[k * WARP + threadIdx.x];
    if (!is_first) sum = sum + Pair{totals[j], totals[width + j]};
    totals[j] = sum.high, totals[width + j] = sum.low;
}
