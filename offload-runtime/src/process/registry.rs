//! The kernels that the program's crates have embedded.

use offload_kernels::contract::kernel::Kernel;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One crate's kernels, and a link in the list of all images.
#[derive(Debug)]
pub struct Image {
    kernels: &'static [Kernel],
    registered: AtomicBool,
    next: OnceLock<&'static Image>,
}

static FIRST: OnceLock<&'static Image> = OnceLock::new();

impl Image {
    /// An image that is not yet in the list.
    pub const fn new(kernels: &'static [Kernel]) -> Self {
        Self { kernels, registered: AtomicBool::new(false), next: OnceLock::new() }
    }

    /// Adds it to the list. This runs before `main`, so it neither allocates nor calls the driver.
    pub fn register(&'static self) {
        if self.registered.swap(true, Relaxed) {
            return;
        }
        let mut last = FIRST.get_or_init(|| self);
        while !ptr::eq(*last, self) {
            last = last.next.get_or_init(|| self);
        }
    }
}

/// Every kernel in the program.
pub fn embedded_kernels() -> impl Iterator<Item = &'static Kernel> {
    std::iter::successors(FIRST.get(), |image| image.next.get()).flat_map(|image| image.kernels)
}

/// Makes a constant `&'static [Kernel]` known to the runtime when the program is loaded.
#[macro_export]
macro_rules! register_image {
    ($kernels:expr $(,)?) => {
        const _: () = {
            static OFFLOAD_IMAGE: $crate::Image = $crate::Image::new($kernels);
            extern "C" fn offload_register() {
                OFFLOAD_IMAGE.register();
            }
            #[used]
            #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
            static OFFLOAD_REGISTER: extern "C" fn() = offload_register;
        };
    };
}
