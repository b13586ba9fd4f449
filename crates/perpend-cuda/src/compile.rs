//! From the kernels' source to machine code for one GPU, with NVRTC.

use std::ffi::{CStr, CString};

use cudarc::nvrtc::result::{self as nvrtc, NvrtcError};
use cudarc::nvrtc::sys;
use perpend::{Error, Result};

use crate::libraries::Library;
use crate::sweep::Layout;

/// A file of kernels, with what it is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Program {
    Columns,
    Rows(Layout),
}

impl Program {
    /// Machine code, unlike PTX, also loads on a driver that is older than the compiler.
    pub fn compile(self, (major, minor): (i32, i32)) -> Result<Vec<u8>> {
        Library::Nvrtc.load()?;
        let (own, macros) = match self {
            Self::Columns => (include_str!("../kernels/columns.cu"), Vec::new()),
            Self::Rows(layout) => (include_str!("../kernels/rows.cu"), layout.macros()),
        };
        let source = CString::new([include_str!("../kernels/common.cu"), own].concat());
        let source = source.expect("the kernels are text");
        let mut options = vec![format!("--gpu-architecture=sm_{major}{minor}")];
        options.extend(["--std=c++17".into(), "--fmad=false".into()].into_iter().chain(macros));

        let failure = |NvrtcError(code), log: &str| {
            Error::Unsupported(format!(
                "CUDA could not compile for compute capability {major}.{minor} ({code:?}): {log}"
            ))
        };
        let program = nvrtc::create_program(&source, None).map_err(|error| failure(error, ""))?;
        // SAFETY: the program lives until the last line, and `source` beyond it.
        unsafe {
            let code = nvrtc::compile_program(program, &options).and_then(|()| cubin(program));
            let code = code.map_err(|error| failure(error, log(program).trim()));
            _ = nvrtc::destroy_program(program);
            code
        }
    }
}

/// # Safety
/// The program must be alive.
unsafe fn cubin(program: sys::nvrtcProgram) -> Result<Vec<u8>, NvrtcError> {
    let mut size = 0;
    // SAFETY: the buffer has the size that NVRTC asks for.
    unsafe {
        sys::nvrtcGetCUBINSize(program, &mut size).result()?;
        let mut code = vec![0u8; size];
        sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast()).result().map(|()| code)
    }
}

/// # Safety
/// The program must be alive.
unsafe fn log(program: sys::nvrtcProgram) -> String {
    // SAFETY: a log ends with a zero byte.
    unsafe { nvrtc::get_program_log(program).map(|log| CStr::from_ptr(log.as_ptr()).to_owned()) }
        .map_or_else(|_| String::new(), |log| log.to_string_lossy().into())
}

#[cfg(test)]
mod tests {
    use std::env;

    use super::*;

    /// NVRTC needs no GPU. `scripts/test` installs it among Python's packages.
    #[test]
    fn every_kernel_compiles() {
        let environment = env::var("VIRTUAL_ENV").unwrap_or_default();
        let packages = glob::glob(&format!("{environment}/lib/*/site-packages")).unwrap();
        crate::look_in(packages.flatten().collect());
        if let Err(absent) = Library::Nvrtc.load() {
            assert!(env::var_os("CI").is_none(), "{absent}");
            return eprintln!("skipped: {absent}");
        }
        let layouts = [1, 31, 257, 5000, 65_536].into_iter().flat_map(|columns| {
            [[true, true], [false, false], [true, false]]
                .map(|[is_single, is_by_row]| Layout::new(columns, [is_single; 2], is_by_row))
        });
        for program in layouts.map(Program::Rows).chain([Program::Columns]) {
            let code = program.compile((9, 0)).unwrap_or_else(|it| panic!("{program:?}: {it}"));
            assert!(code.starts_with(b"\x7fELF"));
        }
        let refusal = Program::Columns.compile((1, 0)).unwrap_err().to_string();
        assert!(refusal.contains("compute capability 1.0"), "{refusal}");
    }
}
