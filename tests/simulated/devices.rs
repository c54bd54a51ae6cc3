//! Which device a region runs on, and what happens when it cannot.

use crate::machine::Config;
use crate::regions::*;
use crate::{assert_mentions, panic_of};
use offload::{Buffer, gpu_count};

fn default_device(config: Config) -> usize {
    config.devices(3).run(|gpu| gpu.count(|| increment_slice(&mut [0])).launches[0][0])
}

#[test]
fn the_default_device_follows_the_settings() {
    assert_eq!(default_device(Config::new(0)), 0);
    assert_eq!(default_device(Config::new(0).set("OMP_DEFAULT_DEVICE", "2")), 2);
    assert_eq!(default_device(Config::new(0).set("OFFLOAD_DEVICE", "local-rank").set("SLURM_LOCALID", "4")), 1);
    let wrong = panic_of(|| default_device(Config::new(0).set("OMP_DEFAULT_DEVICE", "3")));
    assert_mentions(&wrong, &["OMP_DEFAULT_DEVICE is 3", "0 to 2"]);
}

#[test]
fn every_device_number_is_checked() {
    Config::new(1).devices(2).run(|gpu| {
        let mut x = Buffer::filled(0, 4);
        assert_eq!((gpu_count(), gpu.count(|| increment_on(1, &mut x)).launches[0][0]), (2, 1));
        assert_mentions(&panic_of(|| increment_on(2, &mut x)), &["device(2)", "0 to 1", "regions.rs"]);
        assert_mentions(&panic_of(|| increment_on(-1, &mut Buffer::default())), &["device(-1)"]);
        assert_eq!(x[..], [1; 4]);
    });
}

#[test]
fn a_buffer_follows_its_regions_among_gpus_and_the_cpu() {
    for seed in 0..8 {
        Config::new(seed).devices(3).run(|_| {
            let (mut x, mut total) = (Buffer::from(vec![0; 50]), Buffer::filled(0, 50));
            for device in [0, 1, 1, 2, 0, 2] {
                increment_on(device, &mut x);
                start_add(&x, &mut total);
            }
            increment_if(false, &mut x);
            increment_on(1, &mut x);
            assert_eq!((&x[..], &total[..]), (&[8; 50][..], &[21; 50][..]));
        });
    }
}

#[test]
fn the_cpu_is_used_quietly_when_it_is_asked_for() {
    Config::new(2).set("OFFLOAD_TARGET", "cpu").run(|gpu| {
        let mut x = Buffer::filled(0, 4);
        increment_on(7, &mut x);
        assert_eq!((gpu_count(), gpu.take_counts().calls, gpu.take_log(), &x[..]), (0, 0, String::new(), &[1; 4][..]));
    });
    Config::new(2).set("OFFLOAD_TARGET", "gpu").run(|gpu| {
        let mut x = Buffer::filled(0, 4);
        increment_if(false, &mut x);
        assert_eq!((gpu.take_counts().calls, gpu.take_log(), &x[..]), (0, String::new(), &[1; 4][..]));
    });
}

#[test]
fn any_other_fallback_is_announced_once_or_refused() {
    const NO_GPU: &str = "cuInit gave CUDA_ERROR_NO_DEVICE (no CUDA-capable device is detected)";
    let log = "line 7: unknown instruction";
    // The compiler's log has a line of its own.
    let cases = [(Config::new(3).devices(0), NO_GPU, 1, 0), (Config::new(3).jit_fails(log), log, 2, 1)];
    for (config, reason, lines, loads) in cases {
        config.clone().run(|gpu| {
            let mut x = [0; 4];
            (0..3).for_each(|_| increment_slice(&mut x));
            let printed = gpu.take_log();
            assert_mentions(&printed, &["using the CPU", reason]);
            assert_eq!((x, printed.lines().count()), ([3; 4], lines));
            assert_eq!(gpu.take_counts().loads, loads);
        });
        let refusal = config.set("OFFLOAD_TARGET", "gpu").run(|_| panic_of(|| increment_slice(&mut [0])));
        assert_mentions(&refusal, &["OFFLOAD_TARGET", reason, "regions.rs"]);
    }
    let empty = Config::new(3).devices(0).set("OFFLOAD_TARGET", "gpu").run(|_| panic_of(|| increment_slice(&mut [])));
    assert_mentions(&empty, &[NO_GPU]);
}

#[test]
fn a_gpu_that_is_too_old_is_counted_and_its_regions_run_on_the_cpu() {
    let last_is_old = || Config::new(0).devices(2).old_gpus(0b10);
    let cases = [
        (last_is_old(), Some(1), "GPU 1"),
        (last_is_old().set("OFFLOAD_DEVICE", "1"), None, "GPU 1"),
        (last_is_old().set("OFFLOAD_DEVICE", "local-rank").set("SLURM_LOCALID", "3"), None, "GPU 1"),
        (last_is_old().old_gpus(0b11), None, "GPU 0"),
        (last_is_old().old_gpus(0b11), Some(1), "GPU 1"),
    ];
    for (config, device, name) in cases {
        let run = |x: &mut Buffer<_>| match device {
            Some(device) => increment_on(device, x),
            None => increment(x),
        };
        let reason = format!("{name} cannot be used: its compute capability is 6.5");
        config.clone().run(|gpu| {
            let mut x = Buffer::filled(0, 4);
            (0..2).for_each(|_| run(&mut x));
            let log = gpu.take_log();
            assert_mentions(&log, &["using the CPU", &reason]);
            assert_eq!((gpu_count(), log.lines().count(), &x[..]), (2, 1, &[2; 4][..]));
        });
        let refusal = config.set("OFFLOAD_TARGET", "gpu").run(|_| panic_of(|| run(&mut Buffer::filled(0, 4))));
        assert_mentions(&refusal, &["OFFLOAD_TARGET", &reason]);
    }
}

#[test]
fn a_bad_setting_stops_every_region_and_spares_its_buffers() {
    Config::new(4).set("LIBOMPTARGET_NUM_STREAMS", "many").run(|_| {
        let mut x = Buffer::filled(1, 4);
        for text in [panic_of(|| start_increment(&mut x)), panic_of(|| increment(&mut x)), panic_of(gpu_count)] {
            assert_mentions(&text, &["LIBOMPTARGET_NUM_STREAMS", "many", "1 to 1024"]);
        }
        assert_eq!(x[..], [1; 4]);
    });
}

#[test]
fn a_missing_kernel_is_announced_once_or_else_refused() {
    let advice = ["regions.rs", "has no kernel", "offload::embed_kernels!();"];
    Config::new(0).without_kernels().run(|gpu| {
        let mut x = Buffer::filled(0, 4);
        (0..3).for_each(|_| start_increment(&mut x));
        let log = gpu.take_log();
        assert_mentions(&log, &advice);
        assert_eq!((log.lines().count(), &x[..]), (1, &[3; 4][..]));
    });
    Config::new(0).without_kernels().set("OFFLOAD_TARGET", "gpu").run(|_| {
        let mut x = Buffer::filled(0, 4);
        assert_mentions(&panic_of(|| start_increment(&mut x)), &advice);
        assert_eq!(x[..], [0; 4]);
    });
}

#[test]
fn a_refusal_names_the_variable_that_asked_for_a_gpu() {
    let config = Config::new(0).devices(0).set("OMP_TARGET_OFFLOAD", "MANDATORY");
    let refusal = config.run(|_| panic_of(|| increment_slice(&mut [0])));
    assert!(refusal.starts_with("OMP_TARGET_OFFLOAD is `mandatory`, but"), "{refusal}");
}

#[test]
#[offload::offload]
fn a_loop_that_must_stay_plain_says_so_once() {
    struct Inner {
        x: [u32; 2],
    }
    struct Outer {
        x: [u32; 2],
        inner: Inner,
    }
    impl std::ops::Deref for Outer {
        type Target = Inner;
        fn deref(&self) -> &Inner {
            &self.inner
        }
    }
    Config::new(0).run(|gpu| {
        let mut outer = Outer { x: [0; 2], inner: Inner { x: [1, 2] } };
        for _ in 0..3 {
            #[target]
            for i in 0..2 {
                outer.x[i] += (*outer).x[i];
            }
        }
        let log = gpu.take_log();
        assert_mentions(&log, &["using the CPU", "devices.rs", "`Deref`"]);
        assert_eq!((outer.x, log.lines().count()), ([3, 6], 1));
    });
}
