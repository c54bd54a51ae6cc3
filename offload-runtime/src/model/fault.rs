//! A region's failure, on its way to becoming a panic on the host.

use crate::model::request::Site;
use std::cell::Cell;
use std::fmt::{self, Display};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Why a region failed. Its clones share the knowledge of whether it has been raised.
#[derive(Clone, Debug)]
pub struct Fault(Arc<Record>);

#[derive(Debug)]
struct Record {
    text: String,
    raised: AtomicBool,
    /// The region's own code has panicked, at a known place.
    is_located: bool,
    /// The failure that this one merely follows from. It has no origin itself.
    origin: Option<Fault>,
}

/// What is known of where a panic happened.
#[derive(Default)]
pub(crate) struct Scene {
    /// `file:line:column`.
    pub location: Option<String>,
    /// As `name_inner_iteration` gives it.
    pub inner: Option<String>,
    /// As `Numbering::name` gives it.
    pub iteration: Option<String>,
}

impl Fault {
    /// A region stopped before it started.
    pub(crate) fn refused(site: &Site, reason: impl Display) -> Self {
        Self::new(format!("{reason}\n  before the start of the region at {site}"), None)
    }

    /// An iteration panicked, or the GPU failed while the region ran.
    pub(crate) fn panicked(site: &Site, message: &str, scene: Scene) -> Self {
        let is_located = scene.location.is_some();
        let location = scene.location.map(|location| format!("at {location}, ")).unwrap_or_default();
        let inner = scene.inner.map(|inner| format!("in {inner}, ")).unwrap_or_default();
        let iteration = scene.iteration.map(|iteration| format!("iteration {iteration} of ")).unwrap_or_default();
        let text = format!("{message}\n  {location}{inner}in {iteration}the region at {site}");
        Self(Arc::new(Record { text, raised: AtomicBool::new(false), is_located, origin: None }))
    }

    /// A region has failed in no iteration of its own.
    pub(crate) fn failed(site: &Site, reason: impl Display) -> Self {
        Self::panicked(site, &reason.to_string(), Scene::default())
    }

    /// A `Buffer` has lost its elements outside any region.
    pub(crate) fn lost(reason: impl Display) -> Self {
        Self::new(reason.to_string(), None)
    }

    /// The failure of the region at `site`, which uses a `Buffer` that this fault poisoned.
    pub(crate) fn inherited_by(&self, site: &Site) -> Self {
        self.pass_on(site, self.is_raised())
    }

    fn pass_on(&self, site: &Site, is_known: bool) -> Self {
        let origin = self.origin();
        let text = match is_known {
            true => format!("{}\n  which the region at {site} uses", origin.poison()),
            false => format!("{origin}\n  on which the region at {site} depends"),
        };
        Self::new(text, Some(origin.clone()))
    }

    fn new(text: String, origin: Option<Self>) -> Self {
        Self(Arc::new(Record { text, raised: AtomicBool::new(false), is_located: false, origin }))
    }

    pub(crate) fn is_located(&self) -> bool {
        self.0.is_located
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.0.raised.load(Relaxed)
    }

    /// Whether raising this one tells of `other`'s cause too.
    pub(crate) fn follows_from(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.origin().0, &other.origin().0)
    }

    fn origin(&self) -> &Self {
        self.0.origin.as_ref().unwrap_or(self)
    }

    /// Whether anything else could still raise it.
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// Counts it as raised, and tells whether it was new.
    pub(crate) fn acknowledge(&self) -> bool {
        if let Some(origin) = &self.0.origin {
            origin.acknowledge();
        }
        !self.0.raised.swap(true, Relaxed)
    }

    #[cold]
    #[track_caller]
    pub(crate) fn raise(&self) -> ! {
        self.acknowledge();
        panic!("{self}")
    }

    fn poison(&self) -> String {
        let origin = self.origin();
        format!("a Buffer is poisoned until `fill` or `copy_from_slice`, as a region that wrote it failed: {origin}")
    }
}

/// The panic of a `Buffer` whose elements cannot be had.
///
/// A region on the CPU meets it in the library's own code, so it reports it as a GPU does, with no location.
pub(crate) struct Unavailable {
    text: String,
    /// What has poisoned the `Buffer`, and whether that had been raised before.
    poison: Option<(Fault, bool)>,
}

thread_local! {
    /// The last one that this thread has raised. The payload cannot hold it, since that must be text.
    static UNAVAILABLE: Cell<Option<Unavailable>> = const { Cell::new(None) };
}

impl Unavailable {
    pub fn because(reason: impl Display) -> Self {
        Self { text: reason.to_string(), poison: None }
    }

    /// The first time, its text is that of the region's own panic.
    pub fn poisoned(fault: Fault) -> Self {
        let is_known = !fault.acknowledge();
        Self { text: if is_known { fault.poison() } else { fault.to_string() }, poison: Some((fault, is_known)) }
    }

    #[cold]
    #[track_caller]
    pub fn raise(self) -> ! {
        let text = self.text.clone();
        let _ = UNAVAILABLE.try_with(|last| last.set(Some(self)));
        panic!("{text}")
    }

    /// The one behind a panic that this thread has caught, if there is one.
    pub fn behind(message: &str) -> Option<Self> {
        UNAVAILABLE.try_with(Cell::take).ok()?.filter(|last| last.text == message)
    }

    /// The failure of the region at `site`, which needed the elements.
    pub fn into_fault(self, site: &Site) -> Fault {
        match self.poison {
            Some((fault, is_known)) => fault.pass_on(site, is_known),
            None => Fault::failed(site, self.text),
        }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}
