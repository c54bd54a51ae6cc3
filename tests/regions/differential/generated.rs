// Written by generator.rs.
cases! {
    State { n, sizes, a, s, w, ref x, ref mut y, ref mut z, ref mut bins, ref mut total } =>
    loop_0: #[target()] {
        for ((i, q), r) in x.iter().take(n - n / 4).zip((-2..n as i32 - 2).rev()).zip(z[1..n + 2].chunks_exact_mut(w).rev()) {
            let v = ((1) * 7 + (*i)) * 7 + (q as i64);
            r[0] = v;
            y[((q + 2) as usize)] = v;
        }
    }
    loop_1: #[target()] {
        for (i, p) in x.chunks(s).zip((0..n as u16).rev()) {
            let v = ((1) * 7 + (i[0])) * 7 + (p as i64);
            y[(p as usize)] = v;
            y[(p as usize) + BOUND] = y[(p as usize)] + 1;
        }
    }
    loop_2: #[target(collapse(4), reduction(min: *total))] {
        for i in (-1..=sizes[0] as i64 - 2) {
            for j in (1..sizes[1] + 1) {
                for k in (1..sizes[2] + 1) {
                    for l in (0..sizes[3]).step_by(s) {
                        let cell = (l) * (sizes[0]) * (sizes[1]) + ((k - 1)) * (sizes[0]) * (sizes[1]) * (sizes[3]) + (((1 + i) as usize)) + ((j - 1)) * (sizes[0]);
                        let v = ((((1) * 7 + (i as i64)) * 7 + (j as i64)) * 7 + (k as i64)) * 7 + (l as i64);
                        let row = &mut y[a + cell * w..a + (cell + 1) * w];
                        row[v.unsigned_abs() as usize % w] = v;
                        *total = (*total).min(v);
                    }
                }
            }
        }
    }
    loop_3: #[target(reduction(+: *total), num_teams(s))] {
        for (k, i) in x.chunks(s).step_by(2).enumerate().step_by(2) {
            let v = ((1) * 7 + (i[0])) * 7 + (k as i64);
            if v % 3 == 0 { continue; }
            let last = y.len() - 1;
            y[last - k] = v + y[last - k];
            *total += v;
        }
    }
    loop_4: #[target(reduction(max: bins))] {
        for (p, i) in x.chunks(s).enumerate().rev().skip(a) {
            let v = ((1) * 7 + (i[0])) * 7 + (p as i64);
            if v % 3 == 0 { continue; }
            y[shifted(p, a)] = v;
            let bin = v.unsigned_abs() as usize % bins.len(); bins[bin] = bins[bin].max(v);
        }
    }
    loop_5: #[target(collapse(2), reduction(+: bins), num_teams(s))] {
        for i in (1..sizes[0] + 1) {
            for j in (-2..sizes[1] as i32 - 2).take(n - n / 4) {
                let cell = (((j + 2) as usize) + 1) * (sizes[0] + 1) + ((i - 1) + 1);
                let v = ((1) * 7 + (i as i64)) * 7 + (j as i64);
                for e in 1..=s { y[e * 1500 + cell] = v + y[(e - 1) * 1500 + cell]; }
                bins[v.rem_euclid(11) as usize] += v;
            }
        }
    }
    loop_6: #[target()] {
        for i in (-1..=n as i64 - 2).take(n - n / 4).filter(|i| i % 3 != 1) {
            let v = (1) * 7 + (i as i64);
            (y[3 * ((1 + i) as usize)], y[1 + ((1 + i) as usize) * 3]) = (y[3 * ((1 + i) as usize) + 1] + v, y[(((1 + i) as usize) + 1) * 3 + 2]);
        }
    }
    loop_7: #[target(reduction(max: *total))] {
        for (k, (i, q)) in std::iter::zip(x.windows(w).skip(a), x.chunks(s).skip(a)).enumerate().step_by(s) {
            let v = (((1) * 7 + (i[w - 1])) * 7 + (q[0])) * 7 + (k as i64);
            for e in 0..w { y[e + w * k] += v + y[k * w]; }
            if v > *total { *total = v; }
        }
    }
    loop_8: #[target(collapse(2), reduction(+: *total), thread_limit(7 * w))] {
        for i in (1..sizes[0] + 1) {
            for j in (1..sizes[1] + 1).step_by(s) {
                let cell = ((j - 1) + 1) + ((i - 1) + 1) * (sizes[1] + 1);
                let v = ((1) * 7 + (i as i64)) * 7 + (j as i64);
                y[a + cell] += v;
                *total += v;
            }
        }
    }
    loop_9: #[target(reduction(min: *total))] {
        for i in (0..n).step_by(2).step_by(2).rev() {
            let v = (1) * 7 + (i as i64);
            let at = i as isize - 3;
            y[(at + 3 + a as isize) as usize] = v;
            *total = (*total).min(v);
        }
    }
    loop_10: #[target(reduction(max: bins))] {
        for (q, i) in (1..n + 1).rev().enumerate() {
            let v = ((1) * 7 + (i as i64)) * 7 + (q as i64);
            for e in 0..w { y[((i - 1) + 1) * w - 1 - e] = v * e as i64; }
            let bin = v.unsigned_abs() as usize % bins.len(); bins[bin] = bins[bin].max(v);
        }
    }
    loop_11: #[target(collapse(3), reduction(min: *total))] {
        for i in (0..sizes[0] as u16) {
            for j in (1..=sizes[1]).take(n - n / 4) {
                for k in (-2..sizes[2] as i32 - 2) {
                    let cell = ((j - 1) + 1) * (sizes[0] + 1) * (sizes[2] + 1) + ((i as usize) + 1) + (((k + 2) as usize) + 1) * (sizes[0] + 1);
                    let v = (((1) * 7 + (i as i64)) * 7 + (j as i64)) * 7 + (k as i64);
                    y[2 * cell] = v;
                    y[cell * 2 + 1] = -v;
                    *total = (*total).min(v);
                }
            }
        }
    }
    loop_12: #[target(thread_limit(7 * w))] {
        for (p, i) in (0..n as u16).enumerate() {
            let v = ((1) * 7 + (i as i64)) * 7 + (p as i64);
            if v % 5 < 2 { y[(p << 1) + a] = v; }
        }
    }
    loop_13: #[target()] {
        for (k, i) in z.iter_mut().rev().skip(a).enumerate().rev() {
            let v = (1) * 7 + (k as i64);
            *i = v;
            y[k] = v;
        }
    }
    loop_14: #[target(collapse(3), reduction(^: *total), thread_limit(7 * w))] {
        for i in (0..sizes[0]) {
            for j in (1..=sizes[1]) {
                for k in (-2..sizes[2] as i32 - 2).skip(a) {
                    let cell = (((k + 2) as usize) + 1) + (i + 1) * (sizes[2] + 1) + ((j - 1) + 1) * (sizes[2] + 1) * (sizes[0] + 1);
                    let v = (((1) * 7 + (i as i64)) * 7 + (j as i64)) * 7 + (k as i64);
                    y[cell] = v;
                    y[cell + 1500] = y[cell] + 1;
                    *total ^= v;
                }
            }
        }
    }
    loop_15: #[target(thread_limit(7 * w))] {
        for (k, i) in x.iter().copied().rev().step_by(s).skip(a).enumerate().step_by(s) {
            let v = ((1) * 7 + (i)) * 7 + (k as i64);
            let row = &mut y[a + k * w..a + (k + 1) * w];
            row[v.unsigned_abs() as usize % w] = v;
        }
    }
    loop_16: #[target(reduction(min: *total))] {
        for i in (1..=n).step_by(2) {
            let v = (1) * 7 + (i as i64);
            let last = y.len() - 1;
            y[last - (i - 1)] = v + y[last - (i - 1)];
            *total = (*total).min(v);
        }
    }
    loop_17: #[target(collapse(3), reduction(max: *total), num_teams(s))] {
        for i in (1..sizes[0] + 1).take(n - n / 4) {
            for j in (0..sizes[1] as u16) {
                for k in (1..sizes[2] + 1) {
                    let cell = ((j as usize) + 1) * (sizes[2] + 1) * (sizes[0] + 1) + ((k - 1) + 1) + ((i - 1) + 1) * (sizes[2] + 1);
                    let v = (((1) * 7 + (i as i64)) * 7 + (j as i64)) * 7 + (k as i64);
                    if v % 3 == 0 { continue; }
                    y[shifted(cell, a)] = v;
                    if v > *total { *total = v; }
                }
            }
        }
    }
    loop_18: #[target()] {
        for (i, q) in (1..n + 1).skip(a).zip(z.chunks_mut(w).rev()) {
            let v = (1) * 7 + (i as i64);
            if v % 3 == 0 { continue; }
            q[q.len() - 1] = v;
            for e in 1..=s { y[e * BOUND + (i - 1)] = v + y[(e - 1) * BOUND + (i - 1)]; }
        }
    }
    loop_19: #[target()] {
        for (p, i) in (1..=n).enumerate() {
            let v = ((1) * 7 + (i as i64)) * 7 + (p as i64);
            if v % 3 == 0 { continue; }
            (y[3 * (i - 1)], y[1 + (i - 1) * 3]) = (y[3 * (i - 1) + 1] + v, y[((i - 1) + 1) * 3 + 2]);
        }
    }
    loop_20: #[target(collapse(4), reduction(max: *total), num_teams(s))] {
        for i in (1..sizes[0] + 1) {
            for j in (1..=sizes[1]) {
                for k in (1..sizes[2] + 1).step_by(2) {
                    for l in (1..sizes[3] + 1) {
                        let cell = ((j - 1)) + ((i - 1)) * (sizes[1]) * (sizes[3]) * (sizes[2]) + ((l - 1)) * (sizes[1]) + ((k - 1)) * (sizes[1]) * (sizes[3]);
                        let v = ((((1) * 7 + (i as i64)) * 7 + (j as i64)) * 7 + (k as i64)) * 7 + (l as i64);
                        for e in 0..w { y[e + w * cell] += v + y[cell * w]; }
                        if v > *total { *total = v; }
                    }
                }
            }
        }
    }
    loop_21: #[target(reduction(|: bins))] {
        for (q, i) in z[1..n + 2].chunks_exact_mut(w).rev().enumerate() {
            let v = (1) * 7 + (q as i64);
            i[0] = v;
            y[a + q] += v;
            bins[a] |= v & 0x111;
        }
    }
    loop_22: #[target(reduction(^: *total))] {
        for (p, i) in z.iter_mut().enumerate().filter(|(p, i)| p % 3 != 1) {
            let v = (1) * 7 + (p as i64);
            *i = v;
            let at = p as isize - 3;
            y[(at + 3 + a as isize) as usize] = v;
            *total ^= v;
        }
    }
    loop_23: #[target(collapse(2), reduction(+: *total), thread_limit(7 * w))] {
        for i in (-1..=sizes[0] as i64 - 2).take(n - n / 4) {
            for j in (1..sizes[1] + 1) {
                let cell = (((1 + i) as usize) + 1) + ((j - 1) + 1) * (sizes[0] + 1);
                let v = ((1) * 7 + (i as i64)) * 7 + (j as i64);
                for e in 0..w { y[(cell + 1) * w - 1 - e] = v * e as i64; }
                *total += v;
            }
        }
    }
    loop_24: #[target(num_teams(s))] {
        for (i, q) in (1..=n).step_by(2).zip(x.iter().copied().rev()).filter(|(i, q)| i % 3 != 1) {
            let v = ((1) * 7 + (i as i64)) * 7 + (q);
            y[2 * (i - 1)] = v;
            y[(i - 1) * 2 + 1] = -v;
        }
    }
    loop_25: #[target(num_teams(s))] {
        for (q, (p, i)) in x.chunks(s).enumerate().enumerate() {
            let v = (((1) * 7 + (i[0])) * 7 + (p as i64)) * 7 + (q as i64);
            if v % 5 < 2 { y[(p << 1) + a] = v; }
        }
    }
    loop_26: #[target(collapse(4), reduction(max: *total))] {
        for i in (0..sizes[0]) {
            for j in (1..sizes[1] + 1).rev() {
                for k in (1..sizes[2] + 1) {
                    for l in (1..=sizes[3]) {
                        let cell = ((k - 1)) + ((j - 1)) * (sizes[2]) * (sizes[0]) + (i) * (sizes[2]) + ((l - 1)) * (sizes[2]) * (sizes[0]) * (sizes[1]);
                        let v = ((((1) * 7 + (i as i64)) * 7 + (j as i64)) * 7 + (k as i64)) * 7 + (l as i64);
                        y[cell] = v;
                        if v > *total { *total = v; }
                    }
                }
            }
        }
    }
    loop_27: #[target(reduction(+: *total))] {
        for (k, (i, p)) in std::iter::zip(z.iter_mut(), x.windows(w).step_by(s)).skip(a).enumerate().rev() {
            let v = ((1) * 7 + (p[w - 1])) * 7 + (k as i64);
            if v % 3 == 0 { continue; }
            *i = v;
            y[k] = v;
            y[k + BOUND] = y[k] + 1;
            if v > 0 { *total -= v; } else { *total = *total + 1; }
        }
    }
    loop_28: #[target(reduction(min: *total), thread_limit(7 * w))] {
        for (k, (i, r)) in x.chunks(s).rev().step_by(2).zip(x.windows(w).take(n - n / 4)).enumerate().step_by(s) {
            let v = (((1) * 7 + (i[0])) * 7 + (r[w - 1])) * 7 + (k as i64);
            let row = &mut y[a + k * w..a + (k + 1) * w];
            row[v.unsigned_abs() as usize % w] = v;
            *total = (*total).min(v);
        }
    }
    loop_29: #[target(collapse(2), num_teams(s))] {
        for i in (0..sizes[0]).step_by(2) {
            for j in (1..sizes[1] + 1) {
                let cell = (i + 1) * (sizes[1] + 1) + ((j - 1) + 1);
                let v = ((1) * 7 + (i as i64)) * 7 + (j as i64);
                let last = y.len() - 1;
                y[last - cell] = v + y[last - cell];
            }
        }
    }
    loop_30: #[target(reduction(+: bins), num_teams(s))] {
        for i in (0..n).step_by(s).rev() {
            let v = (1) * 7 + (i as i64);
            y[shifted(i, a)] = v;
            bins[v.rem_euclid(11) as usize] += v;
        }
    }
    loop_31: #[target()] {
        for (q, i) in x.windows(w).step_by(s).enumerate().rev() {
            let v = ((1) * 7 + (i[w - 1])) * 7 + (q as i64);
            for e in 1..=s { y[e * BOUND + q] = v + y[(e - 1) * BOUND + q]; }
        }
    }
    loop_32: #[target(collapse(4), reduction(max: *total))] {
        for i in (0..sizes[0] as u16) {
            for j in (1..sizes[1] + 1).step_by(2) {
                for k in (0..sizes[2]) {
                    for l in (-1..=sizes[3] as i64 - 2) {
                        let cell = (k) * (sizes[0]) + (((1 + l) as usize)) * (sizes[0]) * (sizes[2]) + ((i as usize)) + ((j - 1)) * (sizes[0]) * (sizes[2]) * (sizes[3]);
                        let v = ((((1) * 7 + (i as i64)) * 7 + (j as i64)) * 7 + (k as i64)) * 7 + (l as i64);
                        (y[3 * cell], y[1 + cell * 3]) = (y[3 * cell + 1] + v, y[(cell + 1) * 3 + 2]);
                        if v > *total { *total = v; }
                    }
                }
            }
        }
    }
    loop_33: #[target(reduction(max: *total))] {
        for (q, i) in z[a..].iter_mut().step_by(2).enumerate().step_by(s) {
            let v = (1) * 7 + (q as i64);
            *i -= v;
            for e in 0..w { y[e + w * q] += v + y[q * w]; }
            if v > *total { *total = v; }
        }
    }
    loop_34: #[target()] {
        for (p, i) in z[1..n + 2].chunks_exact_mut(w).enumerate().filter(|(p, i)| p % 3 != 1) {
            let v = (1) * 7 + (p as i64);
            i[0] = v;
            y[a + p] += v;
        }
    }
    loop_35: #[target(collapse(4), num_teams(s))] {
        for i in (1..sizes[0] + 1).step_by(s) {
            for j in (1..sizes[1] + 1) {
                for k in (0..sizes[2] as u16) {
                    for l in (1..sizes[3] + 1) {
                        let cell = ((i - 1)) * (sizes[3]) * (sizes[1]) * (sizes[2]) + ((l - 1)) + ((k as usize)) * (sizes[3]) * (sizes[1]) + ((j - 1)) * (sizes[3]);
                        let v = ((((1) * 7 + (i as i64)) * 7 + (j as i64)) * 7 + (k as i64)) * 7 + (l as i64);
                        let at = cell as isize - 3;
                        y[(at + 3 + a as isize) as usize] = v;
                    }
                }
            }
        }
    }
    loop_36: #[target(reduction(max: bins))] {
        for (q, i) in (0..n as u16).skip(a).enumerate() {
            let v = ((1) * 7 + (i as i64)) * 7 + (q as i64);
            if v % 3 == 0 { continue; }
            for e in 0..w { y[((i as usize) + 1) * w - 1 - e] = v * e as i64; }
            let bin = v.unsigned_abs() as usize % bins.len(); bins[bin] = bins[bin].max(v);
        }
    }
    loop_37: #[target(reduction(+: *total), thread_limit(7 * w))] {
        for (k, (i, p)) in z[1..n + 2].chunks_exact_mut(w).zip(x.iter().copied().take(n - n / 4)).step_by(2).enumerate().step_by(s) {
            let v = ((1) * 7 + (p)) * 7 + (k as i64);
            if v % 3 == 0 { continue; }
            i[0] = v;
            y[2 * k] = v;
            y[k * 2 + 1] = -v;
            if v > 0 { *total -= v; } else { *total = *total + 1; }
        }
    }
    loop_38: #[target(collapse(2), thread_limit(7 * w))] {
        for i in (-2..sizes[0] as i32 - 2) {
            for j in (1..sizes[1] + 1).step_by(2) {
                let cell = ((j - 1) + 1) + (((i + 2) as usize) + 1) * (sizes[1] + 1);
                let v = ((1) * 7 + (i as i64)) * 7 + (j as i64);
                if v % 5 < 2 { y[(cell << 1) + a] = v; }
            }
        }
    }
    loop_39: #[target()] {
        for ((i, p), r) in z.chunks_mut(w).zip((0..n).step_by(s)).step_by(2).zip(x.windows(w).rev()) {
            let v = ((1) * 7 + (p as i64)) * 7 + (r[w - 1]);
            if v % 3 == 0 { continue; }
            i[i.len() - 1] = v;
            y[p] = v;
        }
    }
}
