//! A library for C. Nothing calls the module that holds its image, so that is an object which a linker may leave out.

mod unused {
    offload::embed_kernels!();
}

#[cfg(own_region)]
mod own {
    #[offload::target]
    fn double(x: &mut [u32]) {
        for i in 0..x.len() {
            x[i] *= 2;
        }
    }

    #[unsafe(no_mangle)]
    extern "C" fn count_kernels() -> usize {
        double(&mut [1]);
        library::kernels_named("double")
    }
}

#[cfg(not(own_region))]
mod borrowed {
    #[unsafe(no_mangle)]
    extern "C" fn count_kernels() -> usize {
        library::generic(&mut [1], |x| x * 2);
        library::kernels_named("generic")
    }
}
