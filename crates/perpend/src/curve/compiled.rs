//! An expression with its derivatives, linearised a block of rows at a time on all threads.

use std::cell::RefCell;
use std::ops::Range;

use super::linear::{Care, Linearisation, Linearise};
use super::target::Target;
use crate::expression::{BLOCK, Graph, Memory, Operation, Program};
use crate::{Expression, Result, Threads};

const BLOCKS_BETWEEN_CHECKS: usize = 32;

pub struct Compiled<'a> {
    /// Its outputs are the columns of [J r].
    program: Program,
    /// The model's own, then y, then any roots of weights.
    columns: Vec<&'a [f64]>,
    rows: usize,
    moving: usize,
    threads: Threads<'a>,
    /// One for each thread.
    memories: RefCell<Vec<Memory>>,
}

impl<'a> Compiled<'a> {
    pub fn new(
        expression: &Expression,
        columns: &[&'a [f64]],
        target: &'a Target<'a>,
        moving: &[usize],
        threads: Threads<'a>,
    ) -> Self {
        let (mut graph, value) = Graph::of(expression);
        let mut outputs = graph.derivatives(value, moving);
        let y = graph.column(columns.len());
        outputs.push(graph.binary(Operation::Subtract, y, value));
        if target.roots.is_some() {
            let root = graph.column(columns.len() + 1);
            outputs.iter_mut().for_each(|it| *it = graph.binary(Operation::Scale, root, *it));
        }
        let columns = columns.iter().copied().chain([target.y]).chain(target.roots.as_deref());
        Self {
            program: Program::new(&graph, &outputs),
            columns: columns.collect(),
            rows: target.y.len(),
            moving: moving.len(),
            threads,
            memories: RefCell::default(),
        }
    }
}

impl Linearise for Compiled<'_> {
    fn linearise(&self, point: &[f64], care: Care, _: f64) -> Result<Option<Linearisation>> {
        let Self { ref program, ref columns, rows, moving, threads, .. } = *self;
        let work = BLOCK * (program.cost() + moving.pow(2));
        let (shares, mut memories) =
            (threads.ranges(rows.div_ceil(BLOCK), work), self.memories.borrow_mut());
        memories.resize(shares.len(), Memory::default());
        let parts = threads.map(shares.zip(memories.iter_mut()), |(share, memory)| {
            let mut machine = program.at(point, memory);
            let mut linear = Linearisation::new(moving, care.max(Care::Fine));
            for index in share {
                linear.add(&machine.run(columns, block(index, rows)));
                if (index + 1).is_multiple_of(BLOCKS_BETWEEN_CHECKS) {
                    threads.check()?;
                }
            }
            Ok(linear)
        });
        parts.into_iter().reduce(|all, part| Ok(all?.merge(part?))).transpose()
    }

    fn find_undefined(&self, point: &[f64]) -> Result<Option<(usize, Option<usize>)>> {
        let memory = &mut Memory::default();
        let mut machine = self.program.at(point, memory);
        let found = (0..self.rows.div_ceil(BLOCK)).filter_map(|index| {
            let outputs = machine.run(&self.columns, block(index, self.rows));
            super::first_undefined(&outputs).map(|(row, column)| (index * BLOCK + row, column))
        });
        Ok(found.min_by_key(|(_, column)| column.is_some()))
    }
}

fn block(index: usize, rows: usize) -> Range<usize> {
    index * BLOCK..rows.min((index + 1) * BLOCK)
}
