//! Finds CUDA's libraries. cudarc panics on one that is absent, so every use asks here first.

use std::path::PathBuf;
use std::sync::OnceLock;

use cudarc::{cublas, driver, nvrtc};
use perpend::{Error, Result};

static PACKAGES: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Names the folders of Python's packages, where NVIDIA's wheels put cuBLAS and NVRTC. They are
/// searched if the system has neither. Only the first call counts.
pub fn look_in(folders: Vec<PathBuf>) {
    _ = PACKAGES.set(folders);
}

#[derive(Clone, Copy)]
pub enum Library {
    Driver,
    Nvrtc,
    Cublas,
}

impl Library {
    pub fn load(self) -> Result<()> {
        static IS_LOADED: [OnceLock<bool>; 3] = [const { OnceLock::new() }; 3];
        let load = || {
            self.is_present() || {
                self.files().iter().for_each(|name| load_from_packages(name));
                self.is_present()
            }
        };
        if *IS_LOADED[self as usize].get_or_init(load) {
            return Ok(());
        }
        let (missing, remedy) = match self {
            Self::Driver => ("no NVIDIA driver was found", "use the device \"cpu\""),
            Self::Nvrtc => ("NVRTC was not found", "install CUDA 12 or 13, or perpend[cuda]"),
            Self::Cublas => ("cuBLAS was not found", "install CUDA 12 or 13, or perpend[cuda]"),
        };
        Err(Error::Unsupported(format!("CUDA is not available: {missing}; {remedy}")))
    }

    fn is_present(self) -> bool {
        // SAFETY: this runs the start-up code of NVIDIA's libraries, which is meant for that.
        unsafe {
            match self {
                Self::Driver => driver::sys::is_culib_present(),
                Self::Nvrtc => nvrtc::sys::is_culib_present(),
                Self::Cublas => cublas::sys::is_culib_present(),
            }
        }
    }

    /// Each needs those before it.
    fn files(self) -> &'static [&'static str] {
        match self {
            Self::Driver => &[],
            Self::Nvrtc => &["libnvrtc-builtins", "libnvrtc"],
            Self::Cublas => &["libcublasLt", "libcublas"],
        }
    }
}

/// Once a library is in the process, the loader finds it by its bare name.
fn load_from_packages(name: &str) {
    for folder in PACKAGES.get().into_iter().flatten() {
        let folder = glob::Pattern::escape(&folder.to_string_lossy());
        let files = glob::glob(&format!("{folder}/nvidia/*/lib/{name}.so.1[23]*"));
        for file in files.into_iter().flatten().flatten() {
            // SAFETY: as in `is_present`. The library stays for the life of the process.
            std::mem::forget(unsafe { libloading::Library::new(file) });
        }
    }
}
