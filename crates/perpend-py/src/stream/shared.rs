//! State that Python's threads may share. They take turns, and wait without the GIL.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

pub struct Shared<T> {
    value: Mutex<T>,
    holder: Mutex<Option<ThreadId>>,
}

pub struct Turn<'a, T> {
    value: MutexGuard<'a, T>,
    holder: &'a Mutex<Option<ThreadId>>,
}

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Self { value: Mutex::new(value), holder: Mutex::new(None) }
    }

    /// A signal handler or a callback that came back here would wait for itself, so it is refused.
    pub fn turn(&self, py: Python<'_>) -> PyResult<Turn<'_, T>> {
        let (me, holder) = (Some(thread::current().id()), &self.holder);
        if *note(holder) == me {
            return Err(PyRuntimeError::new_err("this object is in the middle of another call"));
        }
        let value = self.value.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        *note(holder) = me;
        Ok(Turn { value, holder })
    }
}

fn note(holder: &Mutex<Option<ThreadId>>) -> MutexGuard<'_, Option<ThreadId>> {
    holder.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Drop for Turn<'_, T> {
    fn drop(&mut self) {
        *note(self.holder) = None;
    }
}

impl<T> Deref for Turn<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Turn<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
