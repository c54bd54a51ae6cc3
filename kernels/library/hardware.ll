; The instructions that hardware.rs declares. Inline assembly does not change with the version of LLVM, as the
; names of its NVVM intrinsics do.

define float @offload_hardware_exp2(float %x) #0 {
  %result = call float asm "ex2.approx.f32 $0, $1;", "=f,f"(float %x) #1
  ret float %result
}

define float @offload_hardware_exp2_flushed(float %x) #0 {
  %result = call float asm "ex2.approx.ftz.f32 $0, $1;", "=f,f"(float %x) #1
  ret float %result
}

define float @offload_hardware_log2(float %x) #0 {
  %result = call float asm "lg2.approx.f32 $0, $1;", "=f,f"(float %x) #1
  ret float %result
}

define float @offload_hardware_log2_flushed(float %x) #0 {
  %result = call float asm "lg2.approx.ftz.f32 $0, $1;", "=f,f"(float %x) #1
  ret float %result
}

define float @offload_hardware_sin(float %x) #0 {
  %result = call float asm "sin.approx.ftz.f32 $0, $1;", "=f,f"(float %x) #1
  ret float %result
}

define float @offload_hardware_cos(float %x) #0 {
  %result = call float asm "cos.approx.ftz.f32 $0, $1;", "=f,f"(float %x) #1
  ret float %result
}

define float @offload_hardware_reciprocal_flushed(float %x) #0 {
  %result = call float asm "rcp.approx.ftz.f32 $0, $1;", "=f,f"(float %x) #1
  ret float %result
}

define double @offload_hardware_reciprocal_estimate(double %x) #0 {
  %result = call double asm "rcp.approx.ftz.f64 $0, $1;", "=d,d"(double %x) #1
  ret double %result
}

attributes #0 = { alwaysinline nounwind willreturn memory(none) }
attributes #1 = { nounwind willreturn memory(none) }
