//! Memory on the GPU, in words of eight bytes.

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr, DeviceRepr, result};
use perpend::{Error, Result};

use crate::gpu::{CallersContext, failure};

const WORD: usize = size_of::<f64>();

/// A buffer of this many words is kept between questions.
const MOST_KEPT: usize = 1 << 20;

/// An address on the GPU.
pub type Address = u64;

pub struct Buffer {
    stream: Arc<CudaStream>,
    words: Option<CudaSlice<f64>>,
}

impl Buffer {
    pub fn empty(stream: &Arc<CudaStream>) -> Self {
        Self { stream: Arc::clone(stream), words: None }
    }

    pub fn new(stream: &Arc<CudaStream>, words: usize) -> Result<Self> {
        let mut buffer = Self::empty(stream);
        buffer.reserve(words).map(|_| buffer)
    }

    /// Makes room for this many words. If it has to grow, it loses what it held.
    pub fn reserve(&mut self, words: usize) -> Result<Address> {
        if words > self.len() {
            self.words = None;
            // SAFETY: any bits are a valid f64.
            let made = unsafe { self.stream.alloc(words) }.map_err(|error| match failure(error) {
                Error::OutOfMemory(_) => Error::OutOfMemory(format!(
                    "the GPU has no room for {} MiB more; use fewer rows, or the device \"cpu\"",
                    (words * WORD).div_ceil(1 << 20)
                )),
                other => other,
            });
            self.words = Some(made?);
        }
        Ok(self.address())
    }

    pub fn release_if_large(&mut self) {
        self.words.take_if(|words| words.len() > MOST_KEPT);
    }

    /// Zero if it is empty.
    pub fn address(&self) -> Address {
        self.words.as_ref().map_or(0, |words| words.device_ptr(&self.stream).0)
    }

    /// Replaces what it holds.
    pub fn fill<T: DeviceRepr>(&mut self, values: &[T]) -> Result<Address> {
        self.reserve(size_of_val(values).div_ceil(WORD))?;
        self.write(0, values).map(|()| self.address())
    }

    /// It waits for the kernels that have been started.
    pub fn write<T: DeviceRepr>(&mut self, first_word: usize, values: &[T]) -> Result<()> {
        assert!(first_word * WORD + size_of_val(values) <= self.len() * WORD);
        if values.is_empty() {
            return Ok(());
        }
        // SAFETY: the values fit, as asserted.
        unsafe { result::memcpy_htod_sync(after(self.address(), first_word), values) }
            .map_err(failure)
    }

    pub fn clear(&mut self) -> Result<()> {
        self.words.as_mut().map_or(Ok(()), |words| self.stream.memset_zeros(words).map_err(failure))
    }

    /// The first words, once the kernels that have been started end.
    pub fn read(&self, words: usize) -> Result<Vec<f64>> {
        assert!(words <= self.len());
        let mut values = vec![0.0; words];
        if words > 0 {
            // SAFETY: the buffer has as many, as asserted.
            unsafe { result::memcpy_dtoh_sync(&mut values, self.address()) }.map_err(failure)?;
        }
        Ok(values)
    }

    fn len(&self) -> usize {
        self.words.as_ref().map_or(0, CudaSlice::len)
    }
}

impl Drop for Buffer {
    /// cudarc frees in whichever context the thread has.
    fn drop(&mut self) {
        if let Some(words) = self.words.take() {
            let _caller = CallersContext::note();
            _ = self.stream.context().bind_to_thread();
            drop(words);
        }
    }
}

/// Some words further on. The null address stays null.
pub fn after(address: Address, words: usize) -> Address {
    if address == 0 { 0 } else { address + (words * WORD) as Address }
}
