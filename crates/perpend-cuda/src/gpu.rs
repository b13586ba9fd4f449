//! One GPU: its compiled kernels, and the memory that every question uses.

use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::cublas::CudaBlas;
use cudarc::cublas::result::CublasError;
use cudarc::cublas::sys::cublasStatus_t;
use cudarc::driver::sys::{CUcontext, CUdevice_attribute, CUresult};
use cudarc::driver::{CudaContext, CudaFunction, CudaModule, CudaStream, DriverError, result};
use cudarc::nvrtc::Ptx;
use perpend::{Error, Result};

use crate::compile::Program;
use crate::libraries::Library;
use crate::memory::Buffer;

/// A handle on a GPU. All work goes to its legacy default stream, one question at a time.
#[derive(Clone)]
pub struct Gpu {
    ordinal: usize,
    pub(crate) stream: Arc<CudaStream>,
    bench: Arc<Mutex<Bench>>,
}

/// What the holder of a GPU works with.
pub(crate) struct Bench {
    pub stream: Arc<CudaStream>,
    pub processors: usize,
    /// A kernel's vectors, its sums for each block, and their totals.
    pub inputs: Buffer,
    pub parts: Buffer,
    pub totals: Buffer,
    modules: HashMap<Program, Arc<CudaModule>>,
    kernels: HashMap<(Program, &'static str), CudaFunction>,
    blas: Option<CudaBlas>,
}

impl Gpu {
    /// The GPU that `cuda` or `cuda:1` names, and `None` for `cpu`.
    pub fn named(device: &str) -> Result<Option<Self>> {
        match (device, device.strip_prefix("cuda:").map(str::parse::<u16>)) {
            ("cpu", _) => Ok(None),
            ("cuda", _) => Self::open(0).map(Some),
            (_, Some(Ok(ordinal))) => Self::open(ordinal.into()).map(Some),
            _ => Err(Error::Setting {
                name: "device".into(),
                value: format!("{device:?}"),
                rule: "cpu, cuda, or one GPU such as cuda:1",
            }),
        }
    }

    /// The GPU with this number. It stays open, with its kernels, for the life of the process.
    pub fn open(ordinal: usize) -> Result<Self> {
        static OPEN: Mutex<Vec<Gpu>> = Mutex::new(Vec::new());
        Library::Driver.load()?;
        let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = open.iter().find(|gpu| gpu.ordinal == ordinal) {
            return Ok(gpu.clone());
        }
        let _caller = CallersContext::note();
        let context = CudaContext::new(ordinal).map_err(|error| {
            let cause = describe(error);
            Error::Unsupported(format!("CUDA is not available on GPU {ordinal}: {cause}"))
        })?;
        // SAFETY: there is only one stream, and so nothing to order by events.
        unsafe { context.disable_event_tracking() };
        let processors = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
        let (processors, stream) = (context.attribute(processors), context.default_stream());
        let bench = Bench {
            processors: processors.map_err(failure)? as usize,
            inputs: Buffer::empty(&stream),
            parts: Buffer::empty(&stream),
            totals: Buffer::empty(&stream),
            stream: Arc::clone(&stream),
            modules: HashMap::new(),
            kernels: HashMap::new(),
            blas: None,
        };
        let gpu = Self { ordinal, stream, bench: Arc::new(Mutex::new(bench)) };
        open.push(gpu.clone());
        Ok(gpu)
    }

    /// Its number.
    pub fn ordinal(&self) -> usize {
        self.ordinal
    }

    /// Runs `work` alone on the GPU. When this returns, no kernel still reads the caller's memory.
    pub(crate) fn work<R>(&self, work: impl FnOnce(&mut Bench) -> Result<R>) -> Result<R> {
        let mut bench = self.bench.lock().unwrap_or_else(PoisonError::into_inner);
        let _caller = CallersContext::note();
        self.stream.context().bind_to_thread().map_err(failure)?;
        let found = work(&mut bench);
        let Bench { inputs, parts, totals, .. } = &mut *bench;
        [inputs, parts, totals].into_iter().for_each(Buffer::release_if_large);
        let ended = self.stream.synchronize().map_err(failure);
        found.and_then(|found| ended.map(|()| found))
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cuda:{}", self.ordinal)
    }
}

impl Bench {
    /// Compiled on first use.
    pub fn kernel(&mut self, program: Program, name: &'static str) -> Result<CudaFunction> {
        let absent = match self.kernels.entry((program, name)) {
            Entry::Occupied(known) => return Ok(known.get().clone()),
            Entry::Vacant(absent) => absent,
        };
        let module = match self.modules.entry(program) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(absent) => {
                let context = self.stream.context();
                let code = program.compile(context.compute_capability().map_err(failure)?)?;
                absent.insert(context.load_module(Ptx::from_binary(code)).map_err(failure)?)
            }
        };
        Ok(absent.insert(module.load_function(name).map_err(failure)?).clone())
    }

    pub fn blas(&mut self) -> Result<&CudaBlas> {
        let blas = match self.blas.take() {
            Some(blas) => blas,
            None => {
                Library::Cublas.load()?;
                CudaBlas::new(Arc::clone(&self.stream)).map_err(blas_failure)?
            }
        };
        Ok(self.blas.insert(blas))
    }
}

/// When dropped, gives the thread its context back: PyTorch takes its current GPU from there.
pub(crate) struct CallersContext(Option<CUcontext>);

impl CallersContext {
    pub fn note() -> Self {
        Self(result::ctx::get_current().ok().flatten())
    }
}

impl Drop for CallersContext {
    fn drop(&mut self) {
        // SAFETY: it was current on this thread a moment ago.
        _ = self.0.map(|context| unsafe { result::ctx::set_current(context) });
    }
}

/// Starts a kernel on a grid of blocks. Using it is unsafe: the arguments must be those of the
/// kernel, and the memory behind them as large as it takes them to be.
macro_rules! launch {
    ($bench:expr, $program:expr, $name:ident[$grid:expr, $threads:expr]($($argument:expr),*)) => {{
        use cudarc::driver::PushKernelArg;
        let kernel = $bench.kernel($program, stringify!($name))?;
        let (grid_dim, block_dim) = ($grid.map(|n| n as u32).into(), ($threads as u32, 1, 1));
        let config = cudarc::driver::LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 };
        let started = $bench.stream.launch_builder(&kernel)$(.arg(&$argument))*.launch(config);
        started.map_err($crate::gpu::failure)?;
    }};
}
pub(crate) use launch;

pub(crate) fn failure(error: DriverError) -> Error {
    match error.0 {
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Error::OutOfMemory("the GPU is full".into()),
        _ => Error::Unsupported(format!("CUDA failed: {}", describe(error))),
    }
}

pub(crate) fn blas_failure(CublasError(status): CublasError) -> Error {
    match status {
        cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED => Error::OutOfMemory("the GPU is full".into()),
        _ => Error::Unsupported(format!("cuBLAS failed: {status:?}")),
    }
}

fn describe(error: DriverError) -> String {
    let code = |_| format!("error {}", error.0 as u32);
    error.error_string().map_or_else(code, |text| text.to_string_lossy().into())
}
