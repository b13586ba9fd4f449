//! A table on a cluster: the driver's side and the workers' side of `perpend.spark`.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::PyArray1;
use perpend::{Settings, Threads};
use perpend_table::cluster::{self, Partition};
use perpend_table::{Input, Prepared, Regression, Result};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::error::{bad_input, exception};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::source::{Source, stream};

type Any<'py> = Bound<'py, PyAny>;

/// The `data` of a formula, wherever it is.
pub enum Whereabouts {
    Here(Source),
    Elsewhere(Arc<Transport>, Vec<String>),
}

impl Whereabouts {
    pub fn new(data: &Any<'_>, reading: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let Ok(cluster) = data.cast::<Cluster>() else {
            return Source::new(data, reading).map(Self::Here);
        };
        let Cluster { partitions, names } = cluster.get();
        let (partitions, reading) =
            (partitions.clone_ref(data.py()), reading.map(|it| it.clone().unbind()));
        Ok(Self::Elsewhere(Arc::new(Transport { partitions, reading }), names.clone()))
    }

    pub fn read<'a>(
        self,
        regression: &'a Regression,
        needs_rows: bool,
        settings: &Settings<'_>,
    ) -> Result<Prepared<'a>> {
        match self {
            Self::Here(source) => regression.read(source.open()?, needs_rows, settings),
            Self::Elsewhere(transport, names) => {
                regression.read_cluster(transport, &names, needs_rows, settings)
            }
        }
    }
}

/// A Python object with the methods of the trait. The options for reading travel with a request.
pub struct Transport {
    partitions: Py<PyAny>,
    reading: Option<Py<PyDict>>,
}

impl Transport {
    fn call(
        &self,
        method: &str,
        request: &[u8],
        reading: Option<&Py<PyDict>>,
    ) -> perpend::Result<Option<Vec<u8>>> {
        let call = |py: Python<'_>| -> PyResult<_> {
            let (request, reading) = (PyBytes::new(py, request), reading.map(|it| it.bind(py)));
            let response = self.partitions.bind(py).call_method(method, (request,), reading)?;
            Ok(response.extract::<Option<&[u8]>>()?.map(<[u8]>::to_vec))
        };
        Python::attach(call).map_err(perpend::Error::caller)
    }
}

impl cluster::Cluster for Transport {
    fn read(&self, request: &[u8]) -> perpend::Result<Option<Vec<u8>>> {
        self.call("read", request, self.reading.as_ref())
    }

    fn keep(&self, request: &[u8]) -> perpend::Result<()> {
        self.call("keep", request, self.reading.as_ref()).map(drop)
    }

    fn ask(&self, request: &[u8]) -> perpend::Result<Option<Vec<u8>>> {
        self.call("ask", request, None)
    }
}

/// Stands for a table whose `partitions` are elsewhere. `names` are those of its vectors' values.
#[pyclass(frozen, module = "perpend._native")]
pub struct Cluster {
    partitions: Py<PyAny>,
    names: Vec<String>,
}

/// Runs `work` on so many threads, outside the GIL.
fn working<R: Send>(
    py: Python<'_>,
    threads: usize,
    work: impl FnOnce(Threads<'_>) -> Result<R> + Send,
) -> PyResult<R> {
    interruptible(py, Threads::new(threads).map_err(exception)?, work)
}

#[pymethods]
impl Cluster {
    #[new]
    fn new(partitions: Py<PyAny>, names: Vec<String>) -> Self {
        Self { partitions, names }
    }

    /// What a partition of plain columns says to a request. `data` is a table, or a file under
    /// `root`. Of a Parquet file it may take only the `row_groups` from one up to another.
    #[staticmethod]
    fn serve(
        request: &[u8],
        number: usize,
        data: &Any<'_>,
        root: Option<PathBuf>,
        row_groups: Option<(usize, usize)>,
        reading: &Bound<'_, PyDict>,
        threads: usize,
    ) -> PyResult<Vec<Vec<u8>>> {
        let mut source = Source::new(data, Some(reading))?;
        if let Some((start, end)) = row_groups {
            source.options = source.options.row_groups(start..end);
        }
        working(data.py(), threads, |threads| {
            let place = |input: Input| match &root {
                Some(root) => input.within(root),
                None => Ok(vec![input.renamed(format!("partition {number}"))]),
            };
            let inputs: Result<Vec<_>> = source.inputs.drain(..).map(place).collect();
            source.inputs = inputs?.into_iter().flatten().collect();
            Partition::new(number, source.open()?).serve(request, threads)
        })
    }

    /// The same for an Arrow stream with a column of vectors at `position`.
    #[staticmethod]
    fn serve_vectors(
        request: &[u8],
        number: usize,
        data: &Any<'_>,
        position: usize,
        threads: usize,
    ) -> PyResult<Vec<Vec<u8>>> {
        let stream = stream(data)?.ok_or_else(|| bad_input("vectors must come through Arrow"))?;
        working(data.py(), threads, |threads| {
            Partition::of_vectors(number, format!("partition {number}"), stream, position)?
                .serve(request, threads)
        })
    }

    /// What a shard says to a request, if it is asked.
    #[staticmethod]
    fn answer(
        py: Python<'_>,
        request: &[u8],
        shard: &[u8],
        threads: usize,
    ) -> PyResult<Option<Vec<u8>>> {
        working(py, threads, |threads| cluster::answer(request, shard, threads))
    }

    /// The response of the rows behind two others.
    #[staticmethod]
    fn merge(py: Python<'_>, a: &[u8], b: &[u8]) -> PyResult<Vec<u8>> {
        working(py, 1, |threads| cluster::merge(a, b, threads))
    }

    /// The files that a path stands for.
    #[staticmethod]
    fn files(py: Python<'_>, path: PathBuf) -> PyResult<Vec<PathBuf>> {
        py.detach(|| Input::files(&path)).map_err(exception)
    }

    /// The positions among `names` of the columns that a formula needs.
    #[staticmethod]
    fn columns_to_fit(
        formula: &str,
        names: Vec<String>,
        reserved: Vec<String>,
    ) -> PyResult<Vec<usize>> {
        let reserved = Vec::from_iter(reserved.iter().map(String::as_str));
        Regression::new(formula)
            .and_then(|it| it.columns_among(&names, &reserved))
            .map_err(exception)
    }

    /// The positions among `names` of the columns that a fit needs to predict.
    #[staticmethod]
    fn columns_to_predict(fit: &Fit, names: Vec<String>) -> PyResult<Vec<usize>> {
        fit.model.columns_among(&names).map_err(exception)
    }

    /// The predictions for an Arrow table whose only column holds vectors.
    #[staticmethod]
    fn predict_vectors<'py>(fit: &Fit, data: &Any<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let mut all = Vec::new();
        for batch in stream(data)?.ok_or_else(|| bad_input("vectors must come through Arrow"))? {
            for vectors in batch.map_err(|cause| bad_input(cause.to_string()))?.columns() {
                all.extend(
                    data.py().detach(|| fit.model.predict_vectors(vectors)).map_err(exception)?,
                );
            }
        }
        Ok(PyArray1::from_vec(data.py(), all))
    }
}
