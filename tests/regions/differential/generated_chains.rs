// Written by chains.rs.
chains! {
    State { n, a, s, w, ref x, ref z, .. } =>
    chain_0: z.iter().cloned().zip(a..n + 2).take(n / 2 + 1).map(|(v, i)| (v + i as i64) + 1).map(|v| { if v < 0 { return -v; } v / 2 }).filter(|&v| v > 900 - 400 * s as i64).map(|v| v).sum::<i64>();
    chain_1: x.chunks(w).skip(a).map(|c| { if (c[0] + c.len() as i64) < 0 { return -(c[0] + c.len() as i64); } (c[0] + c.len() as i64) / 2 }).map(|v| { if v < 0 { return -v; } v / 2 }).filter(|&v| v > 900 - 400 * s as i64).map(|v| std::num::Wrapping(v | 1)).product::<std::num::Wrapping<i64>>();
    chain_2: x.iter().zip(z).step_by(s).skip(a).enumerate().map(|(k, (&v, &u))| { if ((v - u) + k as i64) < 0 { return -((v - u) + k as i64); } ((v - u) + k as i64) / 2 }).count();
    chain_3: x.chunks(w).enumerate().filter(|&(k, c)| ((c[0] + c.len() as i64) + k as i64) % 3 != a as i64).filter(|&(k, c)| ((c[0] + c.len() as i64) + k as i64) > 900 - 400 * s as i64).min();
    chain_4: z.windows(w).filter(|&c| (c[0] - c[w - 1]) > 900 - 400 * s as i64).map(|c| (c[0] - c[w - 1]) * 3 - s as i64).filter(|&v| v % 3 != a as i64).max();
    chain_5: z.windows(w).min_by_key(|&c| (c[0] - c[w - 1]) % 5);
    chain_6: x[a.min(n)..].iter().copied().map(|v| v + 1).enumerate().filter(|&(k, v)| (v + k as i64) > 900 - 400 * s as i64).map(|(k, v)| { if (v + k as i64) < 0 { return -(v + k as i64); } (v + k as i64) / 2 }).max_by_key(|&v| v % 5);
    chain_7: x.iter().rev().map(|&v| v * 3 - s as i64).map(|v| v * 3 - s as i64).map(|v| (v as f32, v % 4)).min_by(|p, q| p.1.cmp(&q.1));
    chain_8: x.iter().take(n / 2 + 1).map(|&v| v + 1).filter_map(|v| Some((v as u8).checked_sub(40)? as i64 - 99)).filter(|&v| v % 3 != a as i64).filter_map(|v| Some((v as u8).checked_sub(40)? as i64 - 99)).map(|v| (v as f32, v % 4)).max_by(|p, q| p.1.cmp(&q.1));
    chain_9: x.chunks(w).step_by(s).filter(|&c| (c[0] + c.len() as i64) % 3 != a as i64).map(|c| ((c[0] + c.len() as i64), (c[0] + c.len() as i64))).reduce(|p, q| (p.0, q.1));
    chain_10: x[a.min(n)..].iter().copied().take(n / 2 + 1).any(|v| v % 101 == 7);
    chain_11: x.iter().zip(z).rev().take(n / 2 + 1).map(|(&v, &u)| { if (v - u) < 0 { return -(v - u); } (v - u) / 2 }).filter_map(|v| Some((v as u8).checked_sub(40)? as i64 - 99)).all(|v| v % 101 != 7);
    chain_12: x.iter().zip(z).map(|(&v, &u)| { if (v - u) < 0 { return -(v - u); } (v - u) / 2 }).find(|&v| v % 31 == 2);
    chain_13: (0..n).step_by(s).skip(a).filter(|&i| x[i] > 900 - 400 * s as i64).filter_map(|i| Some((x[i] as u8).checked_sub(40)? as i64 - 99)).filter(|&v| v > 900 - 400 * s as i64).find_map(|v| (v % 31 == 2).then_some((v, w)));
    chain_14: z.iter().cloned().zip(a..n + 2).skip(a).map(|(v, i)| { if (v + i as i64) < 0 { return -(v + i as i64); } (v + i as i64) / 2 }).position(|v| v % 31 == 2);
    chain_15: (a as i32 - 9..n as i32).step_by(s).take(n / 2 + 1).enumerate().filter_map(|(k, i)| Some(((i64::from(i * 7 % 23) + k as i64) as u8).checked_sub(40)? as i64 - 99)).map(|v| v * 3 - s as i64).map(|v| v as i16).collect::<Vec<_>>();
    chain_16: x.iter().zip(z).rev().map(|(&v, &u)| { if (v - u) < 0 { return -(v - u); } (v - u) / 2 }).map(|v| [v; 3]).collect::<offload::Buffer<_>>();
    chain_17: x[a.min(n)..].iter().copied().skip(a).take(n / 2 + 1).map(|v| { if v < 0 { return -v; } v / 2 }).map(|v| if v % 211 == 5 { Err(v) } else { Ok(v as u8) }).collect::<Result<Vec<_>, _>>();
    chain_18: z.windows(w).map(|c| (c[0] - c[w - 1]) + 1).filter(|&v| v % 3 != a as i64).map(|v| u16::try_from(v + 990).ok()).collect::<Option<Vec<_>>>();
    chain_19: x[a.min(n)..].iter().copied().rev().rev().try_for_each(|v| if v % 101 == 7 { Err((v, "seven")) } else { Ok(()) });
}
