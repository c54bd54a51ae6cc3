//! Runs code with its attributes and without them, on tables that lead to teams of every size.

/// Rows of numbers, `width` apart, and the limits for the region that visits them.
///
/// The limits keep the GPU busy with few rows, so that short ones get small teams on any GPU.
pub struct Table {
    pub x: Vec<i64>,
    pub lens: Vec<usize>,
    pub rows: usize,
    pub width: usize,
    pub blocks: usize,
    pub threads: usize,
}

impl Table {
    fn new(lens: Vec<usize>, blocks: usize, threads: usize) -> Self {
        let (rows, width) = (lens.len(), *lens.iter().max().unwrap());
        let x = (0..(rows * width) as i64).map(|k| (k * 7919 + 13) % 10_007 - 5000).collect();
        Self { x, lens, rows, width, blocks, threads }
    }

    /// Their teams are one thread, parts of a warp, a warp, blocks, and a mix of those.
    pub fn all() -> [Self; 8] {
        let ragged = (0..34).map(|i| if i == 21 { 1100 } else { [3, 0, 1, 40, 2, 7, 5, 140, 9, 2, 4][i % 11] });
        [
            Self::new(vec![1; 130], 1, 32),
            Self::new(vec![5; 70], 1, 32),
            Self::new(vec![40; 19], 1, 32),
            Self::new(vec![40; 5], 2, 64),
            Self::new(vec![300; 3], 2, 128),
            Self::new(vec![1500], 1 << 20, 1024),
            Self::new(ragged.collect(), 1, 64),
            Self::new(vec![9; 3], 2, 7),
        ]
    }

    pub fn row(&self, i: usize) -> &[i64] {
        &self.x[i * self.width..][..self.lens[i]]
    }

    /// Room for a result of each element, and for one of each row.
    pub fn outputs(&self) -> (Vec<i64>, Vec<i64>) {
        (vec![-1; self.x.len()], vec![-1; self.rows])
    }

    pub fn compare(marked: fn(&Self) -> String, plain: fn(&Self) -> String) {
        for (number, table) in Self::all().iter().enumerate() {
            let (found, expected) = (marked(table), plain(table));
            let same = found.bytes().zip(expected.bytes()).take_while(|(a, b)| a == b).count();
            let near = |text: &str| text.chars().skip(same.saturating_sub(40)).take(120).collect::<String>();
            assert!(
                found == expected,
                "table {number}, byte {same}:\n{}\nshould be\n{}",
                near(&found),
                near(&expected)
            );
        }
    }
}

/// Compares the value of a closure's body, for each [`Table`], with what it is when the attributes are erased.
macro_rules! agrees {
    (|$table:ident| { $($body:tt)* }) => {{
        use $crate::teams::{Table, erased, limited};
        limited!($table [] $($body)*);
        // Only a region borrows an atomic exclusively.
        #[allow(unused_mut)]
        fn plain($table: &Table) -> String {
            format!("{:?}", erased!([] [] $($body)*))
        }
        Table::compare(marked, plain);
    }};
}

/// Defines `marked`, in which the outermost regions have the table's limits.
macro_rules! limited {
    ($table:ident [$($done:tt)*]) => {
        #[offload::offload]
        fn marked($table: &$crate::teams::Table) -> String {
            let result = { $($done)* };
            format!("{result:?}")
        }
    };
    ($table:ident [$($done:tt)*] #[target $(($($clauses:tt)*))?] $($rest:tt)*) => {
        limited!(
            $table [$($done)* #[target(num_teams($table.blocks), thread_limit($table.threads), $($($clauses)*)?)]]
            $($rest)*
        );
    };
    ($table:ident [$($done:tt)*] $next:tt $($rest:tt)*) => {
        limited!($table [$($done)* $next] $($rest)*);
    };
}

/// A block of the tokens without our attributes. The first list has what surrounds each brace that is open.
macro_rules! erased {
    ([] [$($done:tt)*]) => { { $($done)* } };
    ([([$($before:tt)*] $($after:tt)*) $($open:tt)*] [$($done:tt)*]) => {
        erased!([$($open)*] [$($before)* { $($done)* }] $($after)*)
    };
    ($open:tt $done:tt #[target $($clauses:tt)?] $($rest:tt)*) => { erased!($open $done $($rest)*) };
    ($open:tt $done:tt #[taskgroup] $($rest:tt)*) => { erased!($open $done $($rest)*) };
    ([$($open:tt)*] $done:tt { $($inside:tt)* } $($rest:tt)*) => {
        erased!([($done $($rest)*) $($open)*] [] $($inside)*)
    };
    ($open:tt [$($done:tt)*] $next:tt $($rest:tt)*) => { erased!($open [$($done)* $next] $($rest)*) };
}

pub(crate) use {agrees, erased, limited};
