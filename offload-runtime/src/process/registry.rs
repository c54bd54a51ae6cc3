//! The kernels that the program's crates have embedded.

use offload_kernels::contract::kernel::{Contents, Kernel};
use std::hint::black_box;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One crate's kernels, and a link in the list of all images.
#[derive(Debug)]
pub struct Image {
    contents: Contents,
    registered: AtomicBool,
    next: OnceLock<&'static Image>,
}

static FIRST: OnceLock<&'static Image> = OnceLock::new();

impl Image {
    /// An image that is not yet in the list.
    pub const fn new(contents: Contents) -> Self {
        Self { contents, registered: AtomicBool::new(false), next: OnceLock::new() }
    }

    /// Adds it to the list. This runs before `main`, so it neither allocates nor calls the driver.
    fn register(&'static self) {
        if self.registered.swap(true, Relaxed) {
            return;
        }
        let mut last = FIRST.get_or_init(|| self);
        while !ptr::eq(*last, self) {
            last = last.next.get_or_init(|| self);
        }
    }
}

fn images() -> impl Iterator<Item = &'static Contents> {
    std::iter::successors(FIRST.get(), |image| image.next.get()).map(|image| &image.contents)
}

/// Every kernel in the program.
pub fn embedded_kernels() -> impl Iterator<Item = &'static Kernel> {
    images().flat_map(|image| image.kernels)
}

/// Why the builder has left the region with this key without a kernel, if it has seen that region.
pub(crate) fn why_omitted(key: [u64; 2]) -> Option<&'static str> {
    images().flat_map(|image| image.omitted).find(|region| region.key == key).map(|region| region.reason)
}

/// Names a crate's image.
pub trait Embedded {
    /// The image.
    fn image() -> &'static Image;
}

/// Registers `E`'s image. Each image's entry in `.init_array` is an instance of this.
#[inline(never)]
pub extern "C" fn register<E: Embedded>() {
    E::image().register();
}

/// Makes the linker keep the image of the crate that instantiates the region with the key `K`.
///
/// From a static library, a linker takes only the objects that something refers to, and a region cannot name the
/// image: it may be another crate's generic code. But rustc puts a crate's instances of one module's generic functions
/// in one object. So `beside_register::<K>` brings `register::<E>` along, and that brings the image and its entry.
#[inline(always)]
pub(crate) fn keep_image<K>() {
    black_box(beside_register::<K> as fn());
}

#[inline(never)]
#[allow(clippy::extra_unused_type_parameters, reason = "each region needs an instance in its own crate")]
fn beside_register<K>() {}

/// Makes a constant `Contents` known to the runtime when the program is loaded.
#[macro_export]
macro_rules! register_image {
    ($contents:expr $(,)?) => {
        const _: () = {
            static OFFLOAD_IMAGE: $crate::Image = $crate::Image::new($contents);
            enum OffloadImage {}
            impl $crate::Embedded for OffloadImage {
                fn image() -> &'static $crate::Image {
                    &OFFLOAD_IMAGE
                }
            }
            // The number puts it before a C or C++ program's own constructors, which may run a region.
            #[used]
            #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array.00100"))]
            static OFFLOAD_REGISTER: extern "C" fn() = $crate::register::<OffloadImage>;
        };
    };
}
