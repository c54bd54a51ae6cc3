//! Each operator has the right identity, and the host's starting value counts exactly once.

#[offload::offload]
mod fold {
    pub fn sum(x: &[i32]) -> i32 {
        let mut acc: i32 = 0;
        #[target(reduction(+: acc))]
        for i in 0..x.len() {
            acc += x[i];
        }
        acc
    }

    pub fn product(start: i64, x: &[i64]) -> i64 {
        let mut acc: i64 = start;
        #[target(reduction(*: acc))]
        for i in 0..x.len() {
            acc *= x[i];
        }
        acc
    }

    pub fn largest(start: i32, x: &[i32]) -> i32 {
        let mut acc: i32 = start;
        #[target(reduction(max: acc))]
        for i in 0..x.len() {
            acc = acc.max(x[i]);
        }
        acc
    }

    pub fn smallest(start: u32, x: &[u32]) -> u32 {
        let mut acc: u32 = start;
        #[target(reduction(min: acc))]
        for i in 0..x.len() {
            if x[i] < acc {
                acc = x[i];
            }
        }
        acc
    }

    pub fn common_bits(start: u32, x: &[u32]) -> u32 {
        let mut acc: u32 = start;
        #[target(reduction(&: acc))]
        for i in 0..x.len() {
            acc &= x[i];
        }
        acc
    }

    pub fn seen_bits(start: u64, x: &[u64]) -> u64 {
        let mut acc: u64 = start;
        #[target(reduction(|: acc))]
        for i in 0..x.len() {
            acc |= x[i];
        }
        acc
    }

    pub fn parity(start: u32, x: &[u32]) -> u32 {
        let mut acc: u32 = start;
        #[target(reduction(^: acc))]
        for i in 0..x.len() {
            acc ^= x[i];
        }
        acc
    }

    pub fn all(start: bool, x: &[bool]) -> bool {
        let mut acc: bool = start;
        #[target(reduction(&: acc))]
        for i in 0..x.len() {
            acc &= x[i];
        }
        acc
    }

    pub fn any(start: bool, x: &[bool]) -> bool {
        let mut acc: bool = start;
        #[target(reduction(|: acc))]
        for i in 0..x.len() {
            acc = acc | x[i];
        }
        acc
    }

    pub fn bins(x: &[u32]) -> [u32; 1024] {
        let mut bins: [u32; 1024] = [1; 1024];
        #[target(reduction(+: bins))]
        for i in 0..x.len() {
            bins[x[i] as usize] += x[i];
        }
        bins
    }

    pub fn bounds(x: &[f64]) -> (f64, f64) {
        let mut low: f64 = f64::INFINITY;
        let mut high: f64 = f64::NEG_INFINITY;
        #[target(reduction(min: low), reduction(max: high))]
        for i in 0..x.len() {
            low = low.min(x[i]);
            high = high.max(x[i]);
        }
        (low, high)
    }

    pub fn count(start: u64, wanted: &[bool]) -> u64 {
        let mut acc: u64 = start;
        #[target(reduction(+: acc))]
        for i in 0..wanted.len() {
            if wanted[i] {
                acc += 1;
            }
        }
        acc
    }
}

// The fault: partial sums lost between teams.
// After OpenMP_VV 4.5 test_target_teams_distribute_reduction_add.
#[test]
fn add() {
    assert_eq!(fold::sum(&(1..=1024).collect::<Vec<_>>()), 524_800);
    assert_eq!(fold::sum(&(1..=60_001).collect::<Vec<_>>()), 1_800_090_001);
}

// The fault: idle lanes contribute 0 instead of 1.
// After OpenMP_VV 4.5 test_target_teams_distribute_reduction_multiply.
#[test]
fn multiply() {
    assert_eq!(fold::product(1, &(1..=16).collect::<Vec<_>>()), 20_922_789_888_000);
    let sparse: Vec<i64> = (0..1024).map(|i| if i % 100 == 0 { -2 } else { 1 }).collect();
    assert_eq!(fold::product(3, &sparse), -6144);
}

// The fault: identity 0, an unsigned compare, or the start ignored.
// After OpenMP_VV 4.5 test_target_teams_distribute_reduction_max.
#[test]
fn max() {
    let negative: Vec<i32> = (0..1024).map(|i: i32| -7 - (i - 700).abs()).collect();
    assert_eq!(fold::largest(i32::MIN, &negative), -7);
    assert_eq!(fold::largest(12, &negative), 12);
}

// The fault: identity 0, a signed compare, or the start ignored.
// After OpenMP_VV 4.5 test_target_teams_distribute_reduction_min.
#[test]
fn min() {
    let mut large: Vec<u32> = (0..1024).map(|i| 4_000_000_000 - i).collect();
    assert_eq!(fold::smallest(u32::MAX, &large), 3_999_998_977);
    large[333] = 9;
    assert_eq!(fold::smallest(u32::MAX, &large), 9);
    assert_eq!(fold::smallest(2, &large), 2);
}

// The fault: an identity that is not all ones.
// After OpenMP_VV 4.5 test_target_teams_distribute_reduction_bitand.
#[test]
fn bit_and() {
    let mut x = vec![u32::MAX; 1024];
    (x[0], x[500], x[1023]) = (!0x1, !0x20, !0x400);
    assert_eq!(fold::common_bits(0x8000_ffff, &x), 0x8000_fbde);
}

// The fault: partial results added, or cut to 32 bits.
// After OpenMP_VV 4.5 test_target_teams_distribute_reduction_bitor.
#[test]
fn bit_or() {
    let mut x = vec![0x10; 1024];
    (x[0], x[500], x[1023]) = (0x1, 1 << 40, 1 << 63);
    assert_eq!(fold::seen_bits(0x200, &x), 0x8000_0100_0000_0211);
}

// The fault: the start or a partial result folded in twice.
// After OpenMP_VV 4.5 test_target_teams_distribute_reduction_bitxor.
#[test]
fn bit_xor() {
    assert_eq!(fold::parity(0xf000_0000, &(1..=1024).collect::<Vec<_>>()), 0xf000_0400);
}

// The fault: a lone `false` is lost, or idle lanes supply one.
// After OpenMP_VV 4.5 test_target_teams_distribute_reduction_and.
#[test]
fn logical_and() {
    assert!(fold::all(true, &[true; 1024]));
    assert!(fold::all(true, &[true; 5]));
    assert!(!fold::all(false, &[true; 1024]));
    for odd_one in [0, 517, 1023] {
        assert!(!fold::all(true, &(0..1024).map(|i| i != odd_one).collect::<Vec<_>>()), "at {odd_one}");
    }
}

// The fault: a lone `true` is lost, or idle lanes supply one.
// After OpenMP_VV 4.5 test_target_teams_distribute_reduction_or.
#[test]
fn logical_or() {
    assert!(!fold::any(false, &[false; 1024]));
    assert!(!fold::any(false, &[false; 5]));
    assert!(fold::any(true, &[false; 1024]));
    for odd_one in [0, 517, 1023] {
        assert!(fold::any(false, &(0..1024).map(|i| i == odd_one).collect::<Vec<_>>()), "at {odd_one}");
    }
}

// The fault: a 1024-element array reduced only in part.
// After OpenMP_VV 4.5 test_target_teams_distribute_parallel_for_reduction.
#[test]
fn whole_array() {
    let x: Vec<u32> = (0..50 * 1024).map(|i| i * 7 % 1024).collect();
    assert!(fold::bins(&x).into_iter().eq((0..1024).map(|bin| 1 + 50 * bin)));
}

// The fault: the identity of a float `max` is a finite or positive number.
// After kokkos/kokkos #1048.
#[test]
fn float_identities_are_infinite() {
    assert_eq!(fold::bounds(&[-2.0, -1.0, -1e300]), (-1e300, -1.0));
    assert_eq!(fold::bounds(&[f64::NEG_INFINITY; 100]), (f64::NEG_INFINITY, f64::NEG_INFINITY));
    assert_eq!(fold::bounds(&[f64::INFINITY; 100]), (f64::INFINITY, f64::INFINITY));
}

// The fault: with a conditional update, the starting value is added once per thread.
// After numba/numba #7344.
#[test]
fn start_value_counts_once() {
    let wanted: Vec<bool> = (0..100).map(|i| i % 4 == 1).collect();
    for start in [0, 1, 2] {
        assert_eq!(fold::count(start, &wanted), start + 25);
    }
    assert_eq!(fold::count(2, &[false; 5000]), 2);
}

mod number {
    pub fn gcd(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { gcd(b, a % b) }
    }
}

#[offload::offload]
fn common_divisor(start: u64, x: &[u64]) -> u64 {
    let mut divisor = start;
    #[target(reduction(number::gcd: divisor))]
    for i in 0..x.len() {
        divisor = number::gcd(divisor, x[i]);
    }
    divisor
}

// The fault: a function's path is not parsed as an operator, or the start or a lone value is lost.
#[test]
fn user_defined_operator() {
    let mut x: Vec<u64> = (1..=5000).map(|i| 360 * i).collect();
    assert_eq!(common_divisor(0, &x), 360);
    assert_eq!(common_divisor(100, &x), 20);
    x[4321] = 42;
    assert_eq!(common_divisor(0, &x), 6);
    assert_eq!(common_divisor(17, &[]), 17);
}

#[offload::offload]
fn arg_min(x: &[f32]) -> (f32, usize) {
    let mut best = (f32::INFINITY, usize::MAX);
    #[target(reduction(min: best))]
    for i in 0..x.len() {
        if (x[i], i) < best {
            best = (x[i], i);
        }
    }
    best
}

// The fault: the halves of a `(value, index)` tuple are reduced apart, or idle lanes supply zeros.
#[test]
fn minimum_with_its_index() {
    let mut x: Vec<f32> = (0..5003).map(|i| 10.0 + (i % 97) as f32).collect();
    (x[4000], x[1234]) = (2.5, 2.5);
    assert_eq!(arg_min(&x), (2.5, 1234));
    assert_eq!(arg_min(&x[..3]), (10.0, 0));
    assert_eq!(arg_min(&[]), (f32::INFINITY, usize::MAX));
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Vector(f64, f64, f64);

impl std::ops::Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1, self.2 + other.2)
    }
}

struct Swarm {
    velocities: Vec<Vector>,
    momentum: Vector,
}

#[offload::offload]
impl Swarm {
    fn add_momentum(&mut self) {
        #[target(reduction(+: self.momentum))]
        for &v in &self.velocities {
            self.momentum = self.momentum + v;
        }
    }
}

// The fault: a type that has only `+` and no zero is refused, or a field's start counts more than once.
#[test]
fn vector_sum_into_a_field() {
    let velocities = (1..=1000).map(|i| Vector(f64::from(i), -0.5, 0.0)).collect();
    let mut swarm = Swarm { velocities, momentum: Vector(1.0, 2.0, 3.0) };
    swarm.add_momentum();
    assert_eq!(swarm.momentum, Vector(500_501.0, -498.0, 3.0));
}

#[offload::offload]
fn survey_bins(keys: &[usize], counts: &mut [u16], first: &mut [usize], seen: &mut [bool]) {
    #[target(reduction(+: counts), reduction(min: first), reduction(|: seen))]
    for i in 0..keys.len() {
        let bin = keys[i];
        counts[bin] += 1;
        first[bin] = first[bin].min(i);
        seen[bin] |= true;
    }
}

// The fault: an array too long for a block's memory fails, or a narrow element's update hits its neighbour.
#[test]
fn arrays_of_any_length() {
    for bins in [2, 300, 200_000] {
        let keys: Vec<usize> = (0..3).flat_map(|_| (0..bins).step_by(2)).collect();
        let (mut counts, mut first, mut seen) = (vec![10; bins], vec![usize::MAX; bins], vec![false; bins]);
        survey_bins(&keys, &mut counts, &mut first, &mut seen);
        assert!(counts == [13, 10].repeat(bins / 2), "{bins} bins");
        assert!(first.into_iter().eq((0..bins / 2).flat_map(|i| [i, usize::MAX])), "{bins} bins");
        assert!(seen == [true, false].repeat(bins / 2), "{bins} bins");
    }
}
