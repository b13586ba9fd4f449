//! Arrays that are on a CUDA GPU, through DLPack.

use std::ffi::c_void;

use numpy::PyUntypedArray;
use numpy::prelude::*;
use perpend_cuda::{Gpu, GpuMatrix};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCapsule};

use crate::error::{bad_input, exception};

/// DLPack's codes for CUDA memory, plain or managed, for floats, and for the legacy default stream.
const CUDA: [i32; 2] = [2, 13];
const FLOAT: u8 = 2;
const DEFAULT_STREAM: i32 = 1;

/// DLPack's `DLTensor`, with which a capsule's contents begin.
#[repr(C)]
struct Description {
    data: *const c_void,
    device: [i32; 2],
    dimensions: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In entries. Null stands for row after row.
    strides: *const i64,
    byte_offset: u64,
}

pub struct Tensor<'py> {
    /// Never marked as used, so it gives the memory back when it is dropped.
    capsule: Bound<'py, PyCapsule>,
    matrix: GpuMatrix<'py>,
    pub shape: Vec<usize>,
    pub gpu: Gpu,
}

impl<'py> Tensor<'py> {
    /// The number of the GPU that holds an object, if one does.
    pub fn locate(object: &Bound<'_, PyAny>) -> PyResult<Option<usize>> {
        if object.is_instance_of::<PyUntypedArray>() {
            return Ok(None);
        }
        let Some(device) = object.getattr_opt("__dlpack_device__")? else { return Ok(None) };
        // Some libraries raise here for what DLPack cannot describe. That is not on a GPU.
        let device = device.call0().and_then(|device| device.extract::<(i32, usize)>()).ok();
        Ok(device.filter(|(kind, _)| CUDA.contains(kind)).map(|(_, ordinal)| ordinal))
    }

    /// `None` for anything that is not on a GPU.
    pub fn of(name: &str, object: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        let (py, Some(ordinal)) = (object.py(), Self::locate(object)?) else { return Ok(None) };
        let gpu = py.detach(|| Gpu::open(ordinal)).map_err(exception)?;
        // The owner makes our stream wait for the work that it has queued.
        let stream = [("stream", DEFAULT_STREAM)].into_py_dict(py)?;
        let capsule =
            object.call_method("__dlpack__", (), Some(&stream))?.cast_into::<PyCapsule>()?;
        // SAFETY: by DLPack, a capsule of this name points to a description, while it lives.
        let found: &Description =
            unsafe { capsule.pointer_checked(Some(c"dltensor"))?.cast().as_ref() };
        let address = found.data as u64 + found.byte_offset;
        let is_float = (found.code, found.lanes) == (FLOAT, 1) && matches!(found.bits, 32 | 64);
        if !is_float || !address.is_multiple_of(u64::from(found.bits / 8)) || found.dimensions > 2 {
            return Err(bad_input(format!(
                "on a GPU, {name} must be a vector or a matrix of float32 or float64"
            )));
        }
        // SAFETY: each list that is not null has a number for each dimension.
        let list =
            |at: *const i64| (0..found.dimensions as usize).map(move |k| unsafe { *at.add(k) });
        let shape = Vec::from_iter(list(found.shape).map(|length| length as usize));
        let lengths = [0, 1].map(|axis| shape.get(axis).copied().unwrap_or(1));
        let mut steps = [lengths[1] as i64, 1];
        if !found.strides.is_null() {
            steps.iter_mut().zip(list(found.strides)).for_each(|(step, given)| *step = given);
        }
        // SAFETY: the owner vouches for the description, and `matrix()` lends it only beside the
        // capsule. The user must not write to it during the call.
        let matrix = unsafe {
            match found.bits {
                32 => GpuMatrix::new::<f32>(address, lengths, steps),
                _ => GpuMatrix::new::<f64>(address, lengths, steps),
            }
        };
        Ok(Some(Self { capsule, matrix, shape, gpu }))
    }

    pub fn matrix(&self) -> GpuMatrix<'_> {
        self.matrix
    }

    /// A float64 copy in the host's memory.
    pub fn download(&self) -> PyResult<Bound<'py, PyUntypedArray>> {
        let (py, matrix, gpu) = (self.capsule.py(), self.matrix(), &self.gpu);
        let values = py.detach(|| matrix.download(gpu)).map_err(exception)?;
        Ok(values.into_pyarray(py).reshape(&*self.shape)?.as_untyped().clone())
    }
}
