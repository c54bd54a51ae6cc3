//! Where inner loops may stand, and the sources and clauses that they take.

use super::agrees;

#[test]
fn each_loop_sees_what_the_last_has_done() {
    agrees!(|t| {
        let ((mut y, _), (mut z, _), w) = (t.outputs(), t.outputs(), t.width);
        #[target]
        for (i, (y, z)) in y.chunks_mut(w).zip(z.chunks_mut(w)).enumerate() {
            let (x, mut top) = (t.row(i), i64::MIN);
            #[target(reduction(max: top))]
            for &v in x {
                top = top.max(v);
            }
            #[target]
            for (y, &v) in y.iter_mut().zip(x) {
                *y = top - v;
            }
            #[target]
            for k in 0..x.len() {
                z[k] = y[x.len() - 1 - k];
            }
            #[target]
            for k in 0..x.len() {
                y[k] += z[k / 2];
            }
        }
        (y, z)
    });
}

#[test]
fn under_conditions_and_plain_loops() {
    agrees!(|t| {
        let ((mut y, mut out), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows {
            let (x, mut rounds) = (t.row(i), 0);
            if i % 7 == 3 {
                continue;
            }
            loop {
                let mut sum = rounds;
                match (i + rounds as usize) % 3 {
                    0 =>
                    {
                        #[target(reduction(+: sum))]
                        for k in 0..x.len() {
                            y[i * w + k] += x[k];
                            sum += y[i * w + k];
                        }
                    }
                    1 if x.len() > 2 =>
                    {
                        #[target(reduction(^: sum))]
                        for &v in &x[2..] {
                            sum ^= v;
                        }
                    }
                    _ => sum = 1,
                }
                rounds += 1;
                if sum % 3 == 0 || rounds == 3 {
                    out[i] = sum * 10 + rounds;
                    break;
                }
            }
        }
        (y, out)
    });
}

#[test]
fn adaptors_filters_and_continue() {
    agrees!(|t| {
        let (mut y, mut out) = t.outputs();
        #[target]
        for (i, (y, out)) in y.chunks_mut(t.width).zip(&mut out).enumerate() {
            let (x, mut sum) = (t.row(i), 0);
            #[target]
            for (k, (y, pair)) in y.iter_mut().rev().zip(x.windows(2)).enumerate().skip(1).step_by(2) {
                *y = pair[0] - pair[1] + k as i64;
            }
            #[target(reduction(+: sum))]
            for k in (-3..=x.len() as i32).filter(|k| k % 3 != 0) {
                if k % 5 == 0 {
                    continue;
                }
                sum += i64::from(k);
            }
            #[target(map(to: x), map(tofrom: y))]
            for (part, from) in y.chunks_exact_mut(3).zip(x.chunks(3)) {
                part[1] += from[0];
            }
            *out = sum;
        }
        (y, out)
    });
}

#[test]
fn collapse_on_both_levels() {
    agrees!(|t| {
        let ((mut y, _), w, half) = (t.outputs(), t.width, t.rows / 2);
        #[target(collapse(2))]
        for a in 0..2 {
            for b in 0..half {
                let (row, third) = (&mut y[(a * half + b) * w..][..w], t.lens[a * half + b] / 3);
                #[target(collapse(2))]
                for j in 0..third {
                    for k in 0..3 {
                        row[k * third + j] = (a * 1000 + b * 100 + j * 3 + k) as i64;
                    }
                }
            }
        }
        y
    });
}

#[test]
fn the_outer_iteration_owns_a_lane() {
    agrees!(|t| {
        let ((mut y, _), n) = (t.outputs(), t.rows);
        #[target]
        for i in 0..n {
            #[target]
            for k in 0..t.lens[i] {
                y[k * n + i] += t.row(i)[k];
            }
        }
        y
    });
}

#[test]
fn bounds_and_strides_come_from_an_earlier_loop() {
    agrees!(|t| {
        let ((mut y, _), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows {
            let mut positive = 0;
            #[target(reduction(+: positive))]
            for &v in t.row(i) {
                positive += usize::from(v > 0);
            }
            for stride in 1..3 {
                #[target]
                for k in 0..positive / stride {
                    y[i * w + k * stride] += (k + positive) as i64;
                }
            }
        }
        y
    });
}

#[test]
fn thread_limit_on_an_inner_loop() {
    agrees!(|t| {
        let ((mut y, mut out), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows {
            let mut sum = 0;
            #[target(reduction(+: sum))]
            for &v in t.row(i) {
                sum += v;
            }
            for _limit in [1, 3, 40] {
                #[target(reduction(+: sum), thread_limit(_limit))]
                for k in 0..t.lens[i] {
                    y[i * w + k] += k as i64;
                    sum += y[i * w + k];
                }
            }
            out[i] = sum;
        }
        (y, out)
    });
}

#[test]
fn three_levels() {
    agrees!(|t| {
        let ((mut y, mut out), w, mut all) = (t.outputs(), t.width, 0);
        #[target(reduction(+: all))]
        for i in 0..t.rows {
            let mut sum = 0;
            #[target(reduction(+: sum))]
            for j in 0..t.lens[i] / 2 {
                let (mut own, mut pair) = (0, [0; 2]);
                #[target(reduction(+: own))]
                for k in 0..2 {
                    pair[k] = t.row(i)[2 * j + k];
                    y[i * w + 2 * j + k] = pair[k] + 1;
                    own += pair[k];
                    sum += 1;
                    all += 2;
                }
                sum += own * pair[j % 2];
            }
            out[i] = sum;
        }
        (y, out, all)
    });
}

#[test]
fn fields_of_self() {
    agrees!(|t| {
        struct Field {
            u: Vec<i64>,
            sums: Vec<i64>,
            scale: i64,
            energy: i64,
        }
        impl Field {
            fn step(&mut self, lens: &[usize], w: usize) {
                #[target(reduction(+: self.energy))]
                for i in 0..lens.len() {
                    let mut sum = 0;
                    #[target(reduction(+: sum))]
                    for k in 0..lens[i] {
                        self.u[i * w + k] *= self.scale;
                        sum += self.u[i * w + k];
                        self.energy += self.u[i * w + k] % 5;
                    }
                    self.sums[i] = sum + self.u[i * w];
                }
            }
        }
        let mut field = Field { u: t.x.clone(), sums: vec![0; t.rows], scale: 3, energy: 1 };
        field.step(&t.lens, t.width);
        (field.u, field.sums, field.energy)
    });
}

#[test]
fn buffers() {
    agrees!(|t| {
        let (x, mut y, w) = (offload::Buffer::from(t.x.clone()), offload::Buffer::filled(1, t.x.len()), t.width);
        #[target]
        for i in 0..t.rows {
            #[target]
            for k in 0..t.lens[i] {
                y[i * w + k] = x[i * w + k];
            }
        }
        #[target]
        for (y, &len) in y.chunks_mut(w).zip(&t.lens) {
            #[target]
            for y in &mut y[..len / 2] {
                *y *= 2;
            }
        }
        y.to_vec()
    });
}

#[test]
fn an_inner_loop_reads_closures_and_dyn_of_the_iteration() {
    agrees!(|t| {
        let ((mut y, _), w) = (t.outputs(), t.width);
        #[target]
        for i in 0..t.rows {
            let (shift, table) = (i as i64, [3, i as i64, 5, 7]);
            let (add, pick) = (|v: i64| v + shift, |v: i64| table[(v & 3) as usize]);
            let rule: &(dyn Fn(i64) -> i64 + Sync) = if i % 2 == 0 { &add } else { &pick };
            #[target]
            for k in 0..t.lens[i] {
                y[i * w + k] = rule(t.row(i)[k]);
            }
        }
        y
    });
}
