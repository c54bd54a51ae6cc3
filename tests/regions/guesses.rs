//! Programs that mean something else than their spelling suggests. Each gives the plain loop's result, or a panic that
//! says why not. Those that must not compile are in `tests/ui`.

mod collapse;
mod headers;
mod indices;
mod lifting;
mod macros;
mod moves;
mod places;
mod reductions;
