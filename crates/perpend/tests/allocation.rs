//! A step of a gradient method allocates nothing, so a longer run allocates only for its history.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use perpend::iterative::Direction;
use perpend::{Constraint, Dense, GradientDescent, Matrix, Problem, Set, Settings, Threads};

thread_local! {
    /// The test runner's own thread allocates too, at any time.
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn more_steps_allocate_no_more() {
    let mut random = fastrand::Rng::with_seed(1);
    let values = Vec::from_iter((0..500).map(|_| random.f64()));
    let x = Matrix::row_major(&values[..450], 50, 9).unwrap();
    let data = Dense::new(x, Matrix::column(&values[450..])).unwrap();
    let sets = [
        Set::Box { lower: 0.0.into(), upper: 0.1.into() },
        Set::Simplex { total: 1.0, cap: 0.5 },
        Set::L1Ball { radius: 0.1 },
        Set::L2Ball { radius: 0.1 },
        Set::Monotone { increasing: true },
        Set::Affine {
            rows: vec![values[..9].to_vec(), values[9..18].to_vec()],
            totals: vec![1.0; 2],
        },
        Set::Psd,
    ];
    for set in sets.map(|set| [Constraint::from(set)]) {
        for batch_size in [None, Some(1), Some(8), Some(50)] {
            for direction in [Direction::Plain, Direction::Nesterov, Direction::Adam].map(Some) {
                let (learning_rate, plain) = (Some(1e-6), GradientDescent::default());
                let method =
                    GradientDescent { learning_rate, batch_size, direction, ..plain }.into();
                let allocations = |epochs: usize| {
                    let (max_iter, threads) = (Some(epochs), Threads::new(1).unwrap());
                    let settings = Settings { method, max_iter, threads, ..Settings::default() };
                    let before = ALLOCATIONS.get();
                    let fit = Problem::new(&data).subject_to(&set).solve_with(&settings).unwrap();
                    assert_eq!(fit.iterations, epochs);
                    ALLOCATIONS.get() - before
                };
                // The history has room for both runs after its fourth doubling.
                allocations(1);
                assert_eq!(allocations(70), allocations(120), "{method:?} on {set:?}");
            }
        }
    }
}
