//! Loops that get a proven code, each beside its plain form. Their arithmetic wraps, so that it needs no proof.

#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub width: usize,
    pub height: usize,
    /// The length of the body's own loop.
    pub depth: usize,
    pub step: usize,
    pub shift: usize,
    pub limit: usize,
}

impl Sizes {
    pub const fn new(width: usize, height: usize) -> Self {
        Self { width, height, depth: 2, step: 1, shift: 0, limit: 40 }
    }
}

/// A loop that reads `x`, and updates `width * height` elements of `y`.
#[derive(Clone, Copy)]
pub struct Twins {
    pub name: &'static str,
    pub region: fn(Sizes, &[u32], &mut [u32]),
    pub plain: fn(Sizes, &[u32], &mut [u32]),
}

/// Its result, or the first line of its panic.
pub fn outcome(run: fn(Sizes, &[u32], &mut [u32]), sizes: Sizes, x: &[u32]) -> Result<Vec<u32>, String> {
    let mut y = Vec::from_iter(0..(sizes.width * sizes.height) as u32);
    let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(sizes, x, &mut y)));
    ended.map(|()| y).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        text.and_then(|text| text.lines().next()).expect("a text payload").into()
    })
}

pub fn input(len: usize) -> Vec<u32> {
    (1..=len as u32).map(|at| at.wrapping_mul(0x9e37_79b9) >> 7).collect()
}

fn at(column: usize, row: usize, pitch: usize) -> usize {
    row.wrapping_mul(pitch).wrapping_add(column)
}

/// It shows a value that comes twice, or out of order.
fn mix(state: u32, value: u32) -> u32 {
    state.wrapping_mul(31).wrapping_add(value)
}

macro_rules! twins {
    ($name:ident, $rank:tt, |$s:ident, $x:ident, $y:ident| $($body:tt)*) => {
        pub const $name: Twins = {
            #[offload::target(collapse($rank))]
            fn region($s: Sizes, $x: &[u32], $y: &mut [u32]) { $($body)* }
            fn plain($s: Sizes, $x: &[u32], $y: &mut [u32]) { $($body)* }
            Twins { name: stringify!($name), region, plain }
        };
    };
}

twins!(PRODUCT, 2, |s, x, y| for j in 0..s.height {
    for i in 0..s.width {
        for k in 0..s.depth {
            let term = x[at(k, j, s.depth)] ^ x[at(i, k, s.width).wrapping_add(s.shift)];
            y[at(i, j, s.width)] = mix(y[at(i, j, s.width)], term);
        }
    }
});

twins!(BY_COLUMNS, 2, |s, x, y| for i in 0..s.width {
    for j in (0..s.height).rev() {
        y[at(i, j, s.width)] = mix(y[at(i, j, s.width)], x[at(i, j, s.width)]);
    }
});

twins!(INSIDE_OUT, 4, |s, x, y| for half in 0..2 {
    for i in 0..s.width / 2 {
        for j in 0..s.height / 3 {
            for third in 0..3 {
                let place = at(at(i, half, s.width / 2), at(third, j, 3), s.width);
                y[place] = mix(y[place], x[place]);
            }
        }
    }
});

twins!(PLANES_INNERMOST, 3, |s, x, y| for i in 0..s.width {
    for j in 0..s.height / 3 {
        for third in 0..3 {
            let place = at(i, at(third, j, 3), s.width);
            y[place] = mix(y[place], x[place]);
        }
    }
});

twins!(BORDERED, 2, |s, x, y| for j in 0..s.height {
    for i in 0..s.width {
        let mut state = y[at(i, j, s.width)];
        for k in 0..s.depth {
            let row = (j as i32).wrapping_add(k as i32).wrapping_sub(1);
            if row >= 0 && row < s.limit as i32 {
                state = mix(state, x[at(i, row as usize, s.width)]);
            }
        }
        y[at(i, j, s.width)] = state;
    }
});

/// Each index is a function of the sizes, a number that moves in all three loops, and the row.
macro_rules! indices {
    ($($name:ident: |$s:ident, $n:ident, $j:pat_param| $index:expr;)*) => {
        $(twins!($name, 2, |s, x, y| for j in 0..s.height {
            for i in 0..s.width {
                let mut state = y[at(i, j, s.width)];
                for k in 0..s.depth {
                    let index = |$s: Sizes, $n: usize, $j: usize| $index;
                    state = mix(state, x[index(s, at(i, k, s.step).wrapping_add(s.shift), j)]);
                }
                y[at(i, j, s.width)] = state;
            }
        });)*
        pub const INDICES: &[Twins] = &[$($name),*];
    };
}

indices! {
    ROWS: |s, n, j| at(n, j, s.limit);
    NARROW: |s, n, j| (n as u32).wrapping_sub(j as u32).wrapping_add(s.limit as u32) as usize;
    CLAMPED: |s, n, j| at((n as i32).wrapping_sub(3).max(0).min(s.limit as i32) as usize, j, 2);
    CAPPED: |s, n, _| n.min(s.limit).saturating_sub(2);
    MASKED: |s, n, j| at(j, n & s.limit, 3);
    WRAPPED: |s, n, j| (n.wrapping_add(j) % s.limit) / 2;
    CHOSEN: |s, n, j| if s.depth > 2 { n } else { j };
}
