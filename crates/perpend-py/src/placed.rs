//! The arguments `X`, `y` and `weights`, on the device that is to work on them.
//!
//! Every call that reaches a GPU is outside the GIL: another thread may hold that GPU, and need the
//! GIL to look for signals.

use perpend::study::Holdout;
use perpend::{Arrays, Data};
use perpend_cuda::{Gpu, GpuRows};
use pyo3::prelude::*;

use crate::array::{Array, Rows, optional_vector};
use crate::error::{bad_input, exception};
use crate::tensor::Tensor;

/// What `device` says.
#[derive(Clone, Default)]
pub enum Device {
    /// Wherever X is.
    #[default]
    Unnamed,
    Cpu,
    /// `cuda` alone is the GPU that holds X, or else the first.
    AnyGpu,
    Gpu(Gpu),
}

impl Device {
    pub fn new(given: Option<&Bound<'_, PyAny>>) -> PyResult<Self> {
        let Some(given) = given else { return Ok(Self::Unnamed) };
        // A `torch.device` prints as its name.
        Ok(match given.str()?.to_str()? {
            "cuda" => Self::AnyGpu,
            name => given
                .py()
                .detach(|| Gpu::named(name))
                .map_err(exception)?
                .map_or(Self::Cpu, Self::Gpu),
        })
    }

    /// For rows in the host's memory.
    pub fn gpu(&self, py: Python<'_>) -> PyResult<Option<Gpu>> {
        match self {
            Self::Unnamed | Self::Cpu => Ok(None),
            Self::AnyGpu => py.detach(|| Gpu::open(0)).map(Some).map_err(exception),
            Self::Gpu(gpu) => Ok(Some(gpu.clone())),
        }
    }
}

pub enum Placed<'py> {
    Host(Rows<'py>, Option<Gpu>),
    Gpu { x: Tensor<'py>, y: Targets<'py>, weights: Option<Vec<f64>> },
}

pub enum Targets<'py> {
    Host(Array<'py>),
    Gpu(Tensor<'py>),
}

/// The same rows as the library takes them.
pub enum Held<'a> {
    Cpu(Arrays<'a>),
    Gpu(Box<GpuRows<'a>>),
}

impl<'py> Placed<'py> {
    pub fn new(
        x: &Bound<'py, PyAny>,
        y: &Bound<'py, PyAny>,
        weights: Option<&Bound<'py, PyAny>>,
        device: &Device,
    ) -> PyResult<Self> {
        let tensor = if let Device::Cpu = device { None } else { Tensor::of("X", x)? };
        let Some(tensor) = tensor else {
            return device
                .gpu(x.py())
                .and_then(|gpu| Ok(Self::Host(Rows::new(x, y, weights)?, gpu)));
        };
        let own = tensor.gpu.ordinal();
        if matches!(device, Device::Gpu(named) if named.ordinal() != own) {
            return Err(bad_input(format!("X is on cuda:{own}, but device names another GPU")));
        }
        if tensor.shape.len() != 2 {
            return Err(bad_input(
                "X must have two dimensions (for a single column, pass X[:, None])",
            ));
        }
        let y = match Tensor::of("y", y)? {
            Some(y) if y.gpu.ordinal() == own && !y.shape.is_empty() => Targets::Gpu(y),
            _ => Targets::Host(Array::new("y", y)?),
        };
        Ok(Self::Gpu { x: tensor, y, weights: optional_vector("weights", weights)? })
    }

    pub fn held(&self, py: Python<'_>) -> PyResult<Held<'_>> {
        let rows = match self {
            Self::Host(rows, None) => return rows.arrays().map(Held::Cpu),
            Self::Host(rows, Some(gpu)) => {
                let rows = rows.arrays()?;
                py.detach(|| GpuRows::of_host(gpu, rows))
            }
            Self::Gpu { x, y, weights } => {
                let (gpu, x) = (&x.gpu, x.matrix());
                let rows = match y {
                    Targets::Gpu(y) => {
                        let y = y.matrix();
                        py.detach(|| GpuRows::in_place(gpu, x, y))
                    }
                    Targets::Host(y) => {
                        let y = y.targets()?;
                        py.detach(|| GpuRows::with_host_targets(gpu, x, y))
                    }
                };
                match weights {
                    Some(weights) => py.detach(|| rows?.weighted(weights.clone())),
                    None => rows,
                }
            }
        };
        Ok(Held::Gpu(Box::new(rows.map_err(exception)?)))
    }

    /// The weights of the rows that stay, and of those held out.
    pub fn split(&self, holdout: Holdout) -> PyResult<(Vec<f64>, Vec<f64>)> {
        match self {
            Self::Host(rows, _) => rows.split(holdout),
            Self::Gpu { x, weights, .. } => Ok(holdout.split(x.shape[0], weights.as_deref())),
        }
    }

    /// Whether it is on the CPU, with at most this many numbers.
    pub fn is_within(&self, entries: usize) -> bool {
        matches!(self, Self::Host(rows, None) if rows.entries() <= entries)
    }

    /// Whether `y` has an axis of targets, even one of length 1.
    pub fn has_target_axis(&self) -> bool {
        match self {
            Self::Host(rows, _) => rows.has_target_axis(),
            Self::Gpu { y: Targets::Host(y), .. } => y.dimensions() == 2,
            Self::Gpu { y: Targets::Gpu(y), .. } => y.shape.len() == 2,
        }
    }
}

impl<'a> Held<'a> {
    pub fn data(&self) -> &(dyn Data + 'a) {
        match self {
            Self::Cpu(rows) => rows,
            Self::Gpu(rows) => &**rows,
        }
    }

    pub fn weighted(&self, py: Python<'_>, weights: &'a [f64]) -> PyResult<Self> {
        match self {
            Self::Cpu(rows) => rows.weighted(weights).map(Self::Cpu),
            Self::Gpu(rows) => {
                py.detach(|| rows.weighted(weights.into())).map(Box::new).map(Self::Gpu)
            }
        }
        .map_err(exception)
    }
}
