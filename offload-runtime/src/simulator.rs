//! A driver that needs no GPU.
pub(crate) fn current() -> Option<&'static crate::runtime::Runtime> { None }
pub(crate) fn capture(_: &str) -> bool { false }
