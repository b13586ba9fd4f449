// What kernels need in order to run on a CPU. A block's threads take turns, from barrier to barrier.

#include <math.h>
#include <stdlib.h>
#include <ucontext.h>

#include <functional>
#include <utility>

#define __device__
#define __global__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)

static struct { unsigned x, y, z; } threadIdx, blockIdx, gridDim;

namespace turns {

constexpr unsigned MOST = 1024, STACK = 1 << 16;
static void *scheduler[5], *paused[MOST][5];
static bool is_started[MOST], is_done[MOST];
static std::function<void()> kernel;

[[gnu::noinline]] static void resume(void** place) { __builtin_longjmp(place, 1); }

[[gnu::noinline]] static void pause() {
    if (!__builtin_setjmp(paused[threadIdx.x])) resume(scheduler);
}

static void live() {
    for (;; pause()) kernel(), is_done[threadIdx.x] = true;
}

[[gnu::noinline]] static void take_turn(unsigned thread) {
    static ucontext_t fresh;
    threadIdx.x = thread;
    if (__builtin_setjmp(scheduler)) return;
    if (std::exchange(is_started[thread], true)) resume(paused[thread]);
    getcontext(&fresh);
    fresh.uc_stack = {malloc(STACK), 0, STACK};
    makecontext(&fresh, live, 0);
    setcontext(&fresh);
}

// Every other block goes backwards, so that a missing barrier shows.
static void run_block(unsigned threads, bool is_backward) {
    std::fill_n(is_done, threads, false);
    for (unsigned left = threads; left > 0;) {
        for (unsigned k = 0; k < threads; k++) {
            unsigned thread = is_backward ? threads - 1 - k : k;
            if (!is_done[thread]) take_turn(thread), left -= is_done[thread];
        }
    }
}

template <class... Types, size_t... K>
static void call(void (*function)(Types...), void** arguments, std::index_sequence<K...>) {
    function(*static_cast<Types*>(arguments[K])...);
}

template <class... Types>
static void launch(void (*function)(Types...), const unsigned* grid, unsigned threads, void** arguments) {
    kernel = [=] { call(function, arguments, std::index_sequence_for<Types...>()); };
    gridDim = {grid[0], grid[1], grid[2]};
    for (unsigned block = 0; block < grid[0] * grid[1] * grid[2]; block++) {
        blockIdx = {block % grid[0], block / grid[0] % grid[1], block / grid[0] / grid[1]};
        run_block(threads, block % 2);
    }
}

}  // namespace turns

static void __syncthreads() { turns::pause(); }

static double __shfl_xor_sync(unsigned, double value, int gap) {
    static double offered[turns::MOST];
    if (gap >= 32) abort();
    offered[threadIdx.x] = value;
    turns::pause();
    value = offered[threadIdx.x ^ gap];
    turns::pause();
    return value;
}
