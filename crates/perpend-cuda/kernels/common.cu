// What all kernels share. They are compiled without contraction, so only fma fuses.

typedef long long Index;

constexpr int WARP = 32;

// A matrix of floats or doubles, with its steps counted in entries.
struct View {
    const void* values;
    Index row_step, column_step, is_single;

    template <class T>
    __device__ T get(Index row, Index column) const {
        return static_cast<const T*>(values)[row * row_step + column * column_step];
    }

    __device__ double operator()(Index row, Index column) const {
        return is_single ? get<float>(row, column) : get<double>(row, column);
    }
};

// Some rows of [X y]. Without weights each is 1, and without an order they follow each other.
struct Table {
    View x, y;
    const double* weights;
    const Index* order;
    Index rows, columns;

    __device__ Index row_at(Index place) const { return order ? order[place] : place; }

    __device__ double weight(Index row) const { return weights ? weights[row] : 1.0; }

    // A negative column is one of ones.
    __device__ double operator()(Index row, Index column) const {
        return column < 0 ? 1.0 : column < columns ? x(row, column) : y(row, column - columns);
    }
};

// The number high + low, to about 32 digits.
struct Pair {
    double high, low;
};

__device__ inline Pair two_sum(double a, double b) {
    double sum = a + b, b_part = sum - a;
    return {sum, (a - (sum - b_part)) + (b - b_part)};
}

__device__ inline Pair operator+(Pair a, Pair b) {
    Pair sum = two_sum(a.high, b.high);
    return two_sum(sum.high, sum.low + (a.low + b.low));
}

__device__ inline Pair operator*(Pair a, double b) {
    double high = a.high * b;
    return {high, fma(a.low, b, fma(a.high, b, -high))};
}

__device__ inline Pair operator*(Pair a, Pair b) {
    Pair product = a * b.high;
    return {product.high, fma(a.high, b.low, product.low)};
}
