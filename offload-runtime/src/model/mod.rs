//! Plain data, which every other module may use.

pub(crate) mod address;
pub(crate) mod fault;
pub(crate) mod fork;
pub(crate) mod hooks;
mod lock;
pub(crate) mod part;
pub(crate) mod request;
pub(crate) mod settings;

pub(crate) use lock::lock;
