//! Compares a marked loop with the same loop unmarked.

/// Runs a loop both ways, each on variables of its own, and compares what the last expression makes of them.
macro_rules! agree {
    ($(let $pattern:pat = $value:expr;)* => [$($clauses:tt)*] { $($each:tt)* } => $result:expr) => {{
        #[offload::offload]
        fn marked() -> String {
            $(let $pattern = $value;)*
            #[target($($clauses)*)]
            $($each)*
            format!("{:?}", $result)
        }

        fn plain() -> String {
            $(let $pattern = $value;)*
            $($each)*
            format!("{:?}", $result)
        }

        assert_eq!(marked(), plain());
    }};
}

pub(crate) use agree;
