use offload::offload;

#[offload]
pub fn faults_show_where_the_condition_holds(y: &mut [f32], x: f32) {
    #[cfg_attr(true, target(colapse(2)))] for i in 0..9 { y[i] = 0.0; }
    #[cfg_attr(false, target(colapse(2)))] for i in 0..9 { y[i] = 0.0; }
    #[cfg(false)] #[target(colapse(2))] for i in 0..9 { y[i] = 0.0; }
    #[cfg_attr(true, cfg_attr(all(), target))] while x > 0.0 {}
    #[cfg_attr(true, taskgroup)] let _z = 0;
    #[target] for i in 0..9 { #[cfg_attr(true, target(nowait))] for _ in 0..9 { y[i] = 0.0; } }
    #[target] for i in 0..9 { #[cfg_attr(true, taskgroup)] { y[i] = 0.0; } }
}

#[cfg_attr(false, offload)]
pub fn without_the_macro(y: &mut [f32]) {
    #[cfg_attr(true, target)] for i in 0..9 { y[i] = 0.0; }
}

#[offload]
pub fn in_a_macro_call(y: &mut [f32]) {
    assert!({ #[cfg_attr(true, target)] for i in 0..9 { y[i] = 0.0; } true });
}

#[offload]
pub fn faulty_condition(y: &mut [f32]) {
    #[cfg_attr(either(unix, windows), target)] for i in 0..9 { y[i] = 0.0; }
}
