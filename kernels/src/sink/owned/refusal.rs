//! The messages for an access that a rule does not allow. They are macros, since a kernel records a panic's values only
//! where it knows the format.

/// Panics for an access to `name[index]`, with the format of the index, and that of what the iteration owns.
macro_rules! refuse {
    ($write:expr, $name:expr, $format:literal, $index:expr, $owned:literal $(, $value:expr)*) => {
        if $write {
            panic!(
                concat!(
                    "this iteration writes `{name}[", $format, "]`, which it does not own; use `shared({name})` to \
                     write at any index, or `reduction(+: {name})` or `atomic({name})` to combine updates. It owns ",
                    $owned
                ),
                $index $(, $value)*, name = $name
            )
        } else {
            panic!(
                concat!(
                    "this iteration reads `{name}[", $format, "]`, which another one owns; read from a copy, or use \
                     `shared({name})` if that element is not written, or `reduction(+: {name})` or `atomic({name})` \
                     to combine updates. It owns ",
                    $owned
                ),
                $index $(, $value)*, name = $name
            )
        }
    };
}

/// Panics for a conflict at `name[index]` under `shared`, with the format of the index.
macro_rules! refuse_conflict {
    ($name:expr, $format:literal, $index:expr) => {
        panic!(
            concat!(
                "two iterations use `{name}[",
                $format,
                "]`, and one of them writes it; to combine their updates, use `reduction(+: {name})` or \
                 `atomic({name})` instead of `shared`"
            ),
            $index,
            name = $name
        )
    };
}

pub(super) use {refuse, refuse_conflict};
