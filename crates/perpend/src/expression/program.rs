//! A graph as a list of instructions, each of which runs over a block of rows.

use std::ops::Range;

use super::Function;
use super::graph::{Graph, Node, Operation, Term};
use super::kernels::{self, Values};
use crate::simd::vectorised;

/// The rows in a block. The registers of a usual model then fit the first-level cache.
pub const BLOCK: usize = 256;

#[derive(Clone, Copy)]
enum Operand {
    /// The same in every row.
    Scalar(usize),
    Column(usize),
    Register(usize),
}

#[derive(Clone, Copy)]
enum Instruction {
    Copy(Operand),
    Call(Function, Operand),
    Binary(Operation, Operand, Operand),
}

#[derive(Clone)]
#[repr(align(64))]
struct Register([f64; BLOCK]);

pub struct Program {
    /// The nodes of the graph; `None` for those that read a column, or that no output needs.
    scalars: Vec<Option<Node>>,
    /// Each with the register that it writes.
    instructions: Vec<(usize, Instruction)>,
    registers: usize,
    outputs: Vec<usize>,
}

/// Space for a program to run in, which can serve again.
#[derive(Clone, Default)]
pub struct Memory {
    scalars: Vec<f64>,
    registers: Vec<Register>,
}

/// A program at one choice of the parameters.
pub struct Machine<'a> {
    program: &'a Program,
    scalars: &'a [f64],
    registers: &'a mut [Register],
}

impl Program {
    pub fn new(graph: &Graph, outputs: &[Term]) -> Self {
        let last_readers = last_readers(graph, outputs);
        let mut program = Self {
            scalars: vec![None; graph.nodes.len()],
            instructions: Vec::with_capacity(graph.nodes.len()),
            registers: 0,
            outputs: Vec::with_capacity(outputs.len()),
        };
        let mut places = Vec::from_iter((0..graph.nodes.len()).map(Operand::Scalar));
        let mut free = Vec::new();
        for (term, &node) in graph.nodes.iter().enumerate().filter(|it| last_readers[it.0] > 0) {
            let varies = graph.reads_column[term];
            let instruction = match node {
                Node::Call(function, x) if varies => Instruction::Call(function, places[x]),
                Node::Binary(how, a, b) if varies => Instruction::Binary(how, places[a], places[b]),
                Node::Column(j) => {
                    places[term] = Operand::Column(j);
                    continue;
                }
                _ => {
                    program.scalars[term] = Some(node);
                    continue;
                }
            };
            places[term] = Operand::Register(program.emit(instruction, &mut free));
            for operand in node.operands().filter(|&operand| last_readers[operand] == term) {
                // Forgetting its place keeps a square from freeing one register twice.
                let place = std::mem::replace(&mut places[operand], Operand::Scalar(operand));
                free.extend(if let Operand::Register(index) = place { Some(index) } else { None });
            }
        }
        for &output in outputs {
            let register = match places[output] {
                Operand::Register(register) => register,
                place => program.emit(Instruction::Copy(place), &mut free),
            };
            program.outputs.push(register);
        }
        program
    }

    fn emit(&mut self, instruction: Instruction, free: &mut Vec<usize>) -> usize {
        let register = free.pop().unwrap_or(self.registers);
        self.registers = self.registers.max(register + 1);
        self.instructions.push((register, instruction));
        register
    }

    /// About how many multiplications a row takes.
    pub fn cost(&self) -> usize {
        4 * self.instructions.len()
    }

    pub fn at<'a>(&'a self, parameters: &[f64], memory: &'a mut Memory) -> Machine<'a> {
        let Memory { scalars, registers } = memory;
        registers.resize(self.registers, Register([0.0; BLOCK]));
        scalars.clear();
        scalars.reserve(self.scalars.len());
        for node in &self.scalars {
            scalars.push(match *node {
                Some(Node::Parameter(j)) => parameters[j],
                Some(Node::Number(bits)) => f64::from_bits(bits),
                Some(Node::Call(function, x)) => function.at(scalars[x]),
                Some(Node::Binary(operation, a, b)) => operation.at(scalars[a], scalars[b]),
                Some(Node::Column(_)) | None => f64::NAN,
            });
        }
        Machine { program: self, scalars, registers }
    }

    /// Each output in every row.
    pub fn tabulate(&self, columns: &[&[f64]], rows: usize, parameters: &[f64]) -> Vec<Vec<f64>> {
        let memory = &mut Memory::default();
        let mut machine = self.at(parameters, memory);
        let mut table: Vec<_> = self.outputs.iter().map(|_| Vec::with_capacity(rows)).collect();
        for first in (0..rows).step_by(BLOCK) {
            let outputs = machine.run(columns, first..rows.min(first + BLOCK));
            table.iter_mut().zip(outputs).for_each(|(all, block)| all.extend_from_slice(block));
        }
        table
    }
}

/// For each term, the last that reads it. An output is read after them all, and 0 is never.
fn last_readers(graph: &Graph, outputs: &[Term]) -> Vec<Term> {
    let mut readers = vec![0; graph.nodes.len()];
    outputs.iter().for_each(|&output| readers[output] = usize::MAX);
    for (term, node) in graph.nodes.iter().enumerate().rev() {
        if readers[term] > 0 {
            node.operands().for_each(|operand| readers[operand] = readers[operand].max(term));
        }
    }
    readers
}

impl Machine<'_> {
    /// The outputs in at most [`BLOCK`] rows.
    pub fn run(&mut self, columns: &[&[f64]], rows: Range<usize>) -> Vec<&[f64]> {
        vectorised(
            #[inline(always)]
            || {
                for &(register, instruction) in &self.program.instructions {
                    self.execute(instruction, register, columns, &rows);
                }
            },
        );
        self.program.outputs.iter().map(|&index| &self.registers[index].0[..rows.len()]).collect()
    }

    #[inline(always)]
    fn execute(
        &mut self,
        instruction: Instruction,
        register: usize,
        columns: &[&[f64]],
        rows: &Range<usize>,
    ) {
        let (before, rest) = self.registers.split_at_mut(register);
        let (own, after) = rest.split_at_mut(1);
        let read = |operand| match operand {
            Operand::Scalar(term) => Values::Same(self.scalars[term]),
            Operand::Column(j) => Values::Each(&columns[j][rows.clone()]),
            Operand::Register(index) if index < register => Values::Each(&before[index].0),
            Operand::Register(index) => Values::Each(&after[index - register - 1].0),
        };
        let out = &mut own[0].0[..rows.len()];
        match instruction {
            Instruction::Copy(x) => kernels::copy(read(x), out),
            Instruction::Call(function, x) => kernels::call(function, read(x), out),
            Instruction::Binary(how, a, b) => kernels::binary(how, read(a), read(b), out),
        }
    }
}
