// Written by nested.rs.

#[test]
fn nest_0() {
    agrees!(|t| {
        let ((mut y, mut out), w, a, s) = (t.outputs(), t.width, 1, 2);
        let (total, mut bins) = (&mut 3i64, vec![5i64; 11]);
        #[target(reduction(+: *total))]
        for i in 0..t.rows {
            let (x, n, mut own, mut tile) = (t.row(i), t.lens[i], i as i64 + 1, [2i64; 16]);
            let seen = own % 1000;
            #[target()]
            for k in (0..n) {
                let v = x[k] + seen;
                if v > 0 { *total -= v; } else { *total = *total + 1; }
            }
            *(if own % 2 == 0 { &mut out[i] } else { &mut tile[2] }) += 1;
            let seen = own % 1000;
            #[target()]
            for k in (0..n as u16) {
                let v = x[(k as usize)] + seen;
                y[i * w + (k as usize)] += v;
            }
            out[i] += own;
            let seen = own % 1000;
            #[target(thread_limit(32))]
            for k in (-2..n as i32 - 2).step_by(2) {
                let v = x[((k + 2) as usize)] + seen;
                if ((k + 2) as usize) < 16 { tile[((k + 2) as usize)] += v; }
            }
            let v = own; if v > 0 { *total -= v; } else { *total = *total + 1; }
            y[i * w] -= own;
            let seen = own % 1000;
            let row = &mut y[i * w..][..n];
            #[target()]
            for k in (1..n + 1).step_by(2) {
                let v = x[(k - 1)] + seen;
                if (k - 1) < n / 2 { row[2 * (k - 1)] = row[2 * (k - 1) + 1] ^ v; }
            }
            out[i] ^= own + tile.iter().sum::<i64>();
        }
        (y, out, *total, bins)
    });
}

#[test]
fn nest_1() {
    agrees!(|t| {
        let ((mut y, mut out), w, a, s) = (t.outputs(), t.width, 1, 2);
        let (total, mut bins) = (&mut 3i64, vec![5i64; 11]);
        #[target(reduction(+: bins))]
        for i in 0..t.rows {
            let (x, n, mut own, mut tile) = (t.row(i), t.lens[i], i as i64 + 1, [2i64; 16]);
            let seen = own % 1000;
            let row = &mut y[i * w..][..n];
            #[target(thread_limit(32))]
            for k in (1..=n).step_by(s) {
                let v = x[(k - 1)] + seen;
                row[n - 1 - (k - 1)] = v - row[n - 1 - (k - 1)];
            }
            y[i * w] -= own;
            tile[own as usize % 16] += 3;
            y[i * w] -= own;
            for _ in 0..own & 3 {
                own += tile[i % 16] - tile[15];
                let seen = own % 1000;
                #[target(reduction(^: own), thread_limit(3))]
                for k in (0..n as u16) {
                    let v = x[(k as usize)] + seen;
                    #[target] for e in 0..v & 3 { own ^= e + out[i]; }
                }
                if own % 5 == 0 { continue; }
            }
            out[i] += own;
            for _ in 0..own & 3 {
                let seen = own % 1000;
                #[target(reduction(^: own), thread_limit(3))]
                for k in (-1..=n as i64 - 2) {
                    let v = x[((1 + k) as usize)] + seen;
                    #[target] for e in 0..v & 3 { own ^= e + out[i]; }
                }
                let v = own; bins[v.rem_euclid(11) as usize] += v;
                let seen = own % 1000;
                let row = &mut y[i * w..][..n];
                #[target(thread_limit(3))]
                for k in (1..n + 1) {
                    let v = x[(k - 1)] + seen;
                    row[n - 1 - (k - 1)] = v - row[n - 1 - (k - 1)];
                }
            }
            let v = own; bins[v.rem_euclid(11) as usize] += v;
            out[i] ^= own + tile.iter().sum::<i64>();
        }
        (y, out, *total, bins)
    });
}

#[test]
fn nest_2() {
    agrees!(|t| {
        let ((mut y, mut out), w, a, s) = (t.outputs(), t.width, 1, 2);
        let (total, mut bins) = (&mut 3i64, vec![5i64; 11]);
        #[target(reduction(max: bins))]
        for i in 0..t.rows {
            let (x, n, mut own, mut tile) = (t.row(i), t.lens[i], i as i64 + 1, [2i64; 16]);
            let seen = own % 1000;
            #[target(shared(y))]
            for k in (0..n as u16) {
                let v = x[(k as usize)] + seen;
                if (k as usize) < 40 { y[i * w + ((k as usize) + 1) % n] -= v; }
            }
            let seen = own % 1000;
            #[target(thread_limit(3))]
            for k in (0..n as u16) {
                let v = x[(k as usize)] + seen;
                if (k as usize) < 16 { tile[(k as usize)] += v; }
            }
            let seen = own % 1000;
            #[target()]
            for k in (0..n).skip(a) {
                let v = x[k] + seen;
                if k < 16 { tile[k] += v; }
            }
            let seen = own % 1000;
            #[target(thread_limit(3))]
            for k in (0..n) {
                let v = x[k] + seen;
                y[i * w + k] += v;
            }
            let v = own; let bin = v.unsigned_abs() as usize % bins.len(); bins[bin] = bins[bin].max(v);
            let seen = own % 1000;
            #[target(shared(y))]
            for k in (0..n) {
                let v = x[k] + seen;
                if k < 40 { y[i * w + (k + 1) % n] -= v; }
            }
            tile.swap(0, 1 + i % 15);
            tile = [own % 9; 16];
            out[i] ^= own + tile.iter().sum::<i64>();
        }
        (y, out, *total, bins)
    });
}

#[test]
fn nest_3() {
    agrees!(|t| {
        let ((mut y, mut out), w, a, s) = (t.outputs(), t.width, 1, 2);
        let (total, mut bins) = (&mut 3i64, vec![5i64; 11]);
        #[target(reduction(^: *total))]
        for i in 0..t.rows {
            let (x, n, mut own, mut tile) = (t.row(i), t.lens[i], i as i64 + 1, [2i64; 16]);
            let seen = own % 1000;
            #[target(thread_limit(3))]
            for k in (1..=n).step_by(2) {
                let v = x[(k - 1)] + seen;
                if (k - 1) < 8 { tile[2 * (k - 1) + 1] = tile[2 * (k - 1)] - v; }
            }
            own ^= y[i * w + n / 2];
            y[i * w..][..n / 2].fill(own);
            if own % 3 != 0 {
                own += out[i] % 7;
                own += out[i] % 7;
                let seen = own % 1000;
                let row = &mut y[i * w..][..n];
                #[target(thread_limit(3))]
                for k in (1..=n) {
                    let v = x[(k - 1)] + seen;
                    if (k - 1) < n / 2 { row[2 * (k - 1)] = row[2 * (k - 1) + 1] ^ v; }
                }
            }
            own ^= y[i * w + n / 2];
            tile.swap(0, 1 + i % 15);
            let seen = own % 1000;
            let row = &mut y[i * w..][..n];
            #[target(thread_limit(3))]
            for k in (-2..n as i32 - 2) {
                let v = x[((k + 2) as usize)] + seen;
                row[n - 1 - ((k + 2) as usize)] = v - row[n - 1 - ((k + 2) as usize)];
            }
            let seen = own % 1000;
            #[target()]
            for k in (0..n as u16).skip(a) {
                let v = x[(k as usize)] + seen;
                *total ^= v;
            }
            out[i] ^= own + tile.iter().sum::<i64>();
        }
        (y, out, *total, bins)
    });
}

#[test]
fn nest_4() {
    agrees!(|t| {
        let ((mut y, mut out), w, a, s) = (t.outputs(), t.width, 1, 2);
        let (total, mut bins) = (&mut 3i64, vec![5i64; 11]);
        #[target(reduction(+: *total))]
        for i in 0..t.rows {
            let (x, n, mut own, mut tile) = (t.row(i), t.lens[i], i as i64 + 1, [2i64; 16]);
            let seen = own % 1000;
            #[target(thread_limit(32))]
            for k in (0..n).step_by(s) {
                let v = x[k] + seen;
                if k < 16 { tile[k] += v; }
            }
            if i % 2 == 0 {
                y[i * w..][..n / 2].fill(own);
                own ^= y[i * w + n / 2];
                y[i * w] -= own;
            }
            let seen = own % 1000;
            #[target(reduction(max: own))]
            for k in (0..n as u16) {
                let v = x[(k as usize)] + seen;
                own = std::cmp::max(own, v + y[i * w + (k as usize)]);
            }
            let seen = own % 1000;
            #[target()]
            for k in (1..n + 1).step_by(2) {
                let v = x[(k - 1)] + seen;
                if (k - 1) < 16 { tile[(k - 1)] += v; }
            }
            let seen = own % 1000;
            #[target()]
            for k in (1..=n) {
                let v = x[(k - 1)] + seen;
                if (k - 1) < 16 { tile[(k - 1)] += v; }
            }
            if own % 3 != 0 {
                tile.swap(0, 1 + i % 15);
                tile = [own % 9; 16];
                out[i] += own;
            }
            y[i * w..][..n / 2].fill(own);
            let seen = own % 1000;
            #[target()]
            for k in (0..n) {
                let v = x[k] + seen;
                y[i * w + k] += v;
            }
            out[i] ^= own + tile.iter().sum::<i64>();
        }
        (y, out, *total, bins)
    });
}

#[test]
fn nest_5() {
    agrees!(|t| {
        let ((mut y, mut out), w, a, s) = (t.outputs(), t.width, 1, 2);
        let (total, mut bins) = (&mut 3i64, vec![5i64; 11]);
        #[target(reduction(+: *total))]
        for i in 0..t.rows {
            let (x, n, mut own, mut tile) = (t.row(i), t.lens[i], i as i64 + 1, [2i64; 16]);
            let seen = own % 1000;
            #[target(thread_limit(3))]
            for k in (0..n as u16) {
                let v = x[(k as usize)] + seen;
                *total += v;
            }
            if own % 3 != 0 {
                let seen = own % 1000;
                #[target(reduction(max: own), thread_limit(3))]
                for k in (0..n as u16) {
                    let v = x[(k as usize)] + seen;
                    own = std::cmp::max(own, v + y[i * w + (k as usize)]);
                }
                let seen = own % 1000;
                let row = &mut y[i * w..][..n];
                #[target()]
                for k in (-2..n as i32 - 2) {
                    let v = x[((k + 2) as usize)] + seen;
                    if ((k + 2) as usize) < n / 2 { row[2 * ((k + 2) as usize)] = row[2 * ((k + 2) as usize) + 1] ^ v; }
                }
                let seen = own % 1000;
                #[target(thread_limit(3))]
                for k in (1..n + 1) {
                    let v = x[(k - 1)] + seen;
                    *total += v;
                }
            }
            if i % 2 == 0 {
                out[i] += own;
                let seen = own % 1000;
                #[target()]
                for k in (1..n + 1).step_by(s) {
                    let v = x[(k - 1)] + seen;
                    if (k - 1) < 16 { tile[(k - 1)] += v; }
                }
                let seen = own % 1000;
                #[target(thread_limit(3))]
                for k in (0..n as u16) {
                    let v = x[(k as usize)] + seen;
                    y[i * w + (k as usize)] += v;
                }
            }
            if own % 5 == 0 { continue; }
            own ^= y[i * w + n / 2];
            own ^= y[i * w + n / 2];
            if own % 5 == 0 { continue; }
            tile = [own % 9; 16];
            out[i] ^= own + tile.iter().sum::<i64>();
        }
        (y, out, *total, bins)
    });
}

#[test]
fn nest_6() {
    agrees!(|t| {
        let ((mut y, mut out), w, a, s) = (t.outputs(), t.width, 1, 2);
        let (total, mut bins) = (&mut 3i64, vec![5i64; 11]);
        #[target(reduction(+: *total))]
        for i in 0..t.rows {
            let (x, n, mut own, mut tile) = (t.row(i), t.lens[i], i as i64 + 1, [2i64; 16]);
            let seen = own % 1000;
            #[target(thread_limit(3))]
            for k in (0..n).skip(a) {
                let v = x[k] + seen;
                if v > 0 { *total -= v; } else { *total = *total + 1; }
            }
            for _ in 0..own & 3 {
                own += tile[i % 16] - tile[15];
                own += out[i] % 7;
                let seen = own % 1000;
                #[target(shared(y), thread_limit(32))]
                for k in (0..n as u16).rev() {
                    let v = x[(k as usize)] + seen;
                    if (k as usize) < 40 { y[i * w + ((k as usize) + 1) % n] -= v; }
                }
            }
            let seen = own % 1000;
            #[target(reduction(^: own), thread_limit(3))]
            for k in (1..n + 1).step_by(2) {
                let v = x[(k - 1)] + seen;
                #[target] for e in 0..v & 3 { own ^= e + out[i]; }
            }
            out[i] += own;
            y[i * w] -= own;
            tile[own as usize % 16] += 3;
            if own % 5 == 0 { continue; }
            let seen = own % 1000;
            #[target(thread_limit(32))]
            for k in (0..n).rev() {
                let v = x[k] + seen;
                if k < 16 { tile[k] += v; }
            }
            out[i] ^= own + tile.iter().sum::<i64>();
        }
        (y, out, *total, bins)
    });
}

#[test]
fn nest_7() {
    agrees!(|t| {
        let ((mut y, mut out), w, a, s) = (t.outputs(), t.width, 1, 2);
        let (total, mut bins) = (&mut 3i64, vec![5i64; 11]);
        #[target(reduction(+: *total))]
        for i in 0..t.rows {
            let (x, n, mut own, mut tile) = (t.row(i), t.lens[i], i as i64 + 1, [2i64; 16]);
            let seen = own % 1000;
            #[target()]
            for k in (1..n + 1) {
                let v = x[(k - 1)] + seen;
                if (k - 1) < 8 { tile[2 * (k - 1) + 1] = tile[2 * (k - 1)] - v; }
            }
            own += tile[i % 16] - tile[15];
            if own % 5 == 0 { continue; }
            out[i] += own;
            let seen = own % 1000;
            let row = &mut y[i * w..][..n];
            #[target(thread_limit(3))]
            for k in (-2..n as i32 - 2).rev() {
                let v = x[((k + 2) as usize)] + seen;
                row[n - 1 - ((k + 2) as usize)] = v - row[n - 1 - ((k + 2) as usize)];
            }
            let seen = own % 1000;
            #[target(reduction(+: own))]
            for k in (0..n).skip(a) {
                let v = x[k] + seen;
                own += v + tile[k % 16];
            }
            own += out[i] % 7;
            own ^= y[i * w + n / 2];
            out[i] ^= own + tile.iter().sum::<i64>();
        }
        (y, out, *total, bins)
    });
}
