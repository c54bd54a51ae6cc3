use offload::offload;

#[offload]
pub fn headers(x: &[usize], y: &mut [usize]) {
    #[target] for i in 0.. { y[i] = 0; }
    #[target] for i in (0..9).map(|i| 2 * i) { y[i] = 0; }
    #[target] for (i, _) in x.iter().filter(|v| **v > 0).enumerate() { y[i] = 0; }
    #[target(collapse(2))] for i in 0..9 { y[i] = 0; }
    #[target(collapse(2))] for j in 0..9 { for i in 0..j { y[j * 9 + i] = 0; } }
    #[target(collapse(2))] for j in 0..9 { let end = x[j]; for i in 0..end { y[j * 9 + i] = 0; } }
    #[target(collapse(2))] for j in 0..9 { for i in 0..y[0] { y[j * 9 + i] = 0; } }
    #[target(collapse(2))] for j in 0..9 { for v in x.iter() { y[j] = *v; } }
    #[target(collapse(2))] for j in 0..9 { let mut t = 0; for i in 0..9 { t += 1; y[j * 9 + i] = t; } }
    #[target(collapse(2))] for j in 0..9 { for i in 0..9 { y[j * 9 + i] = 0; } y[j] = 1; }
}

#[offload]
pub fn exits(x: &[Option<usize>], y: &mut [usize]) -> Option<()> {
    #[target] for i in 0..9 { if i > 3 { break; } y[i] = 0; }
    #[target] for i in 0..9 { if i > 3 { return None; } y[i] = 0; }
    #[target] for i in 0..9 { y[i] = x[i]?; if i > 3 { return Some(()); } }
    'outer: for _ in 0..2 { #[target] for i in 0..9 { if i > 3 { continue 'outer; } y[i] = 0; } }
    #[target] 'own: for i in 0..9 { loop { y[i] = 0; break 'own; } }
    #[target(collapse(2))] 'rows: for j in 0..9 { for i in 0..9 { if i > j { continue 'rows; } y[j * 9 + i] = 0; } }
    #[target(collapse(2))] for j in 0..9 { let Some(v) = x[j] else { continue }; for i in 0..9 { y[j * 9 + i] = v; } }
    #[target] for i in 0..9 { #[taskgroup] { y[i] = 0; } }
    None
}

macro_rules! skip { () => { continue }; }
macro_rules! stop { () => { break }; }
macro_rules! leave { () => { return }; }

#[offload]
pub fn exits_in_macros(y: &mut [usize]) {
    #[target] for i in 0..9 { if i > 3 { skip!(); } y[i] = 0; }
    #[target] for i in 0..9 { if i > 3 { stop!(); } y[i] = 0; }
    #[target] for i in 0..9 { if i > 3 { leave!(); } y[i] = 0; }
}
