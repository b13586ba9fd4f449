// Sums that need each row's product with a vector, in one read: the row waits in registers.
//
// The host defines the types ENTRY and TARGET, and a layout. Of a block's THREADS, ACROSS share a row,
// and hold EACH of its entries. With BY_ROW they are neighbours; otherwise neighbours share a column.
// Vectors are filled up with zeros to WIDTH. Each block writes sums of its own, so runs repeat exactly.

constexpr int DOWN = THREADS / ACROSS, WIDTH = ACROSS * EACH;

// So many blocks on a processor leave each thread 128 registers.
constexpr int RESIDENT = 512 / THREADS;

__device__ inline int slot() { return BY_ROW ? threadIdx.x / ACROSS : threadIdx.x % DOWN; }

__device__ inline int column(int k) {
    return k * ACROSS + (BY_ROW ? threadIdx.x % ACROSS : threadIdx.x / DOWN);
}

__device__ inline double exchange(double value, int gap) { return __shfl_xor_sync(~0u, value, gap); }

__device__ inline Pair exchange(Pair value, int gap) {
    return {exchange(value.high, gap), exchange(value.low, gap)};
}

// Gives each of COUNT threads that are GAP apart the sum of their values. The whole block calls it.
template <int COUNT, int GAP, class T>
__device__ inline T sum_over(T value) {
    constexpr int END = COUNT * GAP, FAR = GAP > WARP ? GAP : WARP;
#pragma unroll
    for (int gap = GAP; gap < END && gap < WARP; gap *= 2) value = value + exchange(value, gap);
    if constexpr (FAR < END) {
        __shared__ T all[THREADS];
        all[threadIdx.x] = value;
        __syncthreads();
        int first = threadIdx.x & ~(END - FAR);
        value = all[first];
        for (int gap = FAR; gap < END; gap += FAR) value = value + all[first + gap];
        __syncthreads();
    }
    return value;
}

template <class T>
__device__ inline T sum_across(T value) { return sum_over<ACROSS, BY_ROW ? 1 : DOWN>(value); }

template <class T>
__device__ inline T sum_down(T value) { return sum_over<DOWN, BY_ROW ? ACROSS : 1>(value); }

// Wider rows than registers can hold go to local memory.
template <class Visit>
__device__ __forceinline__ void each_entry(Visit visit) {
#pragma unroll 16
    for (int k = 0; k < EACH; k++) visit(k, column(k));
}

// This thread's share of a row, as it is stored: nothing waits for it until it is used.
struct Row {
    ENTRY x[EACH];
    TARGET y;
    double weight;

    __device__ __forceinline__ void load(const Table& table, Index place) {
        Index row = table.row_at(place);
        each_entry([&](int k, int j) { x[k] = j < table.columns ? table.x.get<ENTRY>(row, j) : 0; });
        y = table.y.get<TARGET>(row, 0), weight = table.weight(row);
    }
};

// Visits the block's rows, each while the next is on its way. Past the end, the last has no weight.
template <class Visit>
__device__ __forceinline__ void each_row(const Table& table, Visit visit) {
    Index round = Index(DOWN) * gridDim.x, share = (table.rows + round - 1) / round * DOWN;
    Index first = blockIdx.x * share, end = first + share < table.rows ? first + share : table.rows;
    auto place = [&](Index top) { return top + slot() < end ? top + slot() : end - 1; };
    Row next;
    next.load(table, place(first));
    for (Index top = first; top < end; top += DOWN) {
        double x[EACH], y = next.y, weight = top + slot() < end ? next.weight : 0.0;
        each_entry([&](int k, int) { x[k] = next.x[k]; });
        next.load(table, place(top + DOWN));
        visit(x, y, weight);
    }
}

// With r = (x - centre) . coef + level - share y, sums w r (x - centre), then w r and w r^2.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
gradient(Table table, const double* __restrict__ vectors, double* __restrict__ parts,
         double level, double share, double per_weight) {
    const double *centre = vectors, *coef = vectors + WIDTH;
    double sums[EACH] = {}, mean = 0.0, square = 0.0;
    each_row(table, [&](double(&x)[EACH], double y, double weight) {
        double fitted = 0.0;
        each_entry([&](int k, int j) {
            x[k] -= centre[j];
            fitted = fma(x[k], coef[j], fitted);
        });
        double r = sum_across(fitted) + (level - share * y), weighted = r * (weight * per_weight);
        each_entry([&](int k, int) { sums[k] = fma(weighted, x[k], sums[k]); });
        mean += weighted;
        square = fma(weighted, r, square);
    });
    auto write = [&](double own, Index j, bool is_writer) {
        double sum = sum_down(own);
        if (is_writer) parts[blockIdx.x * (table.columns + 2) + j] = sum;
    };
    each_entry([&](int k, int j) { write(sums[k], j, slot() == 0 && j < table.columns); });
    write(mean, table.columns, threadIdx.x == 0);
    write(square, table.columns + 1, threadIdx.x == 0);
}

// With z = scale x and r = z . factor + y_scale y + level, sums w r z, then w r and w r^2, as pairs.
// A block writes two parts: the high words, and the low.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
residuals(Table table, const double* __restrict__ vectors, double* __restrict__ parts,
          double level, double y_scale) {
    const double *scale = vectors, *factor = vectors + WIDTH;
    Pair sums[EACH] = {}, mean = {}, square = {};
    each_row(table, [&](double(&x)[EACH], double y, double weight) {
        // A dropped row may be far out of range, but NaN in it must still show.
        double kept = weight > 0.0;
        Pair fitted = {};
        each_entry([&](int k, int j) {
            x[k] = x[k] * kept * scale[j];
            fitted = fitted + Pair{x[k], 0.0} * factor[j];
        });
        Pair r = sum_across(fitted) + two_sum(y * kept * y_scale, level), weighted = r * weight;
        each_entry([&](int k, int) { sums[k] = sums[k] + weighted * x[k]; });
        mean = mean + weighted;
        square = square + weighted * r;
    });
    auto write = [&](Pair own, Index j, bool is_writer) {
        Pair sum = sum_down(own);
        double* part = parts + blockIdx.x * 2 * (table.columns + 2);
        if (is_writer) part[j] = sum.high, part[table.columns + 2 + j] = sum.low;
    };
    each_entry([&](int k, int j) { write(sums[k], j, slot() == 0 && j < table.columns); });
    write(mean, table.columns, threadIdx.x == 0);
    write(square, table.columns + 1, threadIdx.x == 0);
}

// The largest of w (base + sum of metric (x - centre)^2), for each slot of each block.
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT)
curvature(Table table, const double* __restrict__ vectors, double* __restrict__ parts, double base) {
    const double *centre = vectors, *metric = vectors + WIDTH;
    double largest = 0.0;
    each_row(table, [&](double(&x)[EACH], double, double weight) {
        double square = 0.0;
        each_entry([&](int k, int j) {
            square = fma((x[k] - centre[j]) * metric[j], x[k] - centre[j], square);
        });
        largest = fmax(largest, weight * (base + sum_across(square)));
    });
    if (column(0) == 0) parts[Index(blockIdx.x) * DOWN + slot()] = largest;
}
