; Intrinsics of the host's processor that portable code reaches, with `offload` in place of `llvm`.

; `spin_loop`
define void @offload.x86.sse2.pause() alwaysinline {
  ret void
}

define void @offload.aarch64.isb(i32 %option) alwaysinline {
  ret void
}

; These give their second operand if either is NaN, or if both are zero.
define <4 x float> @offload.x86.sse.min.ps(<4 x float> %a, <4 x float> %b) alwaysinline {
  %first = fcmp olt <4 x float> %a, %b
  %result = select <4 x i1> %first, <4 x float> %a, <4 x float> %b
  ret <4 x float> %result
}

define <4 x float> @offload.x86.sse.max.ps(<4 x float> %a, <4 x float> %b) alwaysinline {
  %first = fcmp ogt <4 x float> %a, %b
  %result = select <4 x i1> %first, <4 x float> %a, <4 x float> %b
  ret <4 x float> %result
}

define <2 x double> @offload.x86.sse2.min.pd(<2 x double> %a, <2 x double> %b) alwaysinline {
  %first = fcmp olt <2 x double> %a, %b
  %result = select <2 x i1> %first, <2 x double> %a, <2 x double> %b
  ret <2 x double> %result
}

define <2 x double> @offload.x86.sse2.max.pd(<2 x double> %a, <2 x double> %b) alwaysinline {
  %first = fcmp ogt <2 x double> %a, %b
  %result = select <2 x i1> %first, <2 x double> %a, <2 x double> %b
  ret <2 x double> %result
}

; A lane of the result has all its bits set where the predicate, which is a constant, holds.
define <4 x float> @offload.x86.sse.cmp.ps(<4 x float> %a, <4 x float> %b, i8 %predicate) alwaysinline {
  %oeq = fcmp oeq <4 x float> %a, %b
  %olt = fcmp olt <4 x float> %a, %b
  %ole = fcmp ole <4 x float> %a, %b
  %uno = fcmp uno <4 x float> %a, %b
  %bits = bitcast i8 %predicate to <8 x i1>
  %bit0 = extractelement <8 x i1> %bits, i32 0
  %bit1 = extractelement <8 x i1> %bits, i32 1
  %bit2 = extractelement <8 x i1> %bits, i32 2
  %bit3 = extractelement <8 x i1> %bits, i32 3
  %low = select i1 %bit0, <4 x i1> %olt, <4 x i1> %oeq
  %high = select i1 %bit0, <4 x i1> %uno, <4 x i1> %ole
  %plain = select i1 %bit1, <4 x i1> %high, <4 x i1> %low
  %negated = xor <4 x i1> %plain, splat (i1 true)
  %legacy = select i1 %bit2, <4 x i1> %negated, <4 x i1> %plain
  %flipped = xor <4 x i1> %legacy, %uno
  %holds = select i1 %bit3, <4 x i1> %flipped, <4 x i1> %legacy
  %mask = sext <4 x i1> %holds to <4 x i32>
  %result = bitcast <4 x i32> %mask to <4 x float>
  ret <4 x float> %result
}

define <2 x double> @offload.x86.sse2.cmp.pd(<2 x double> %a, <2 x double> %b, i8 %predicate) alwaysinline {
  %oeq = fcmp oeq <2 x double> %a, %b
  %olt = fcmp olt <2 x double> %a, %b
  %ole = fcmp ole <2 x double> %a, %b
  %uno = fcmp uno <2 x double> %a, %b
  %bits = bitcast i8 %predicate to <8 x i1>
  %bit0 = extractelement <8 x i1> %bits, i32 0
  %bit1 = extractelement <8 x i1> %bits, i32 1
  %bit2 = extractelement <8 x i1> %bits, i32 2
  %bit3 = extractelement <8 x i1> %bits, i32 3
  %low = select i1 %bit0, <2 x i1> %olt, <2 x i1> %oeq
  %high = select i1 %bit0, <2 x i1> %uno, <2 x i1> %ole
  %plain = select i1 %bit1, <2 x i1> %high, <2 x i1> %low
  %negated = xor <2 x i1> %plain, splat (i1 true)
  %legacy = select i1 %bit2, <2 x i1> %negated, <2 x i1> %plain
  %flipped = xor <2 x i1> %legacy, %uno
  %holds = select i1 %bit3, <2 x i1> %flipped, <2 x i1> %legacy
  %mask = sext <2 x i1> %holds to <2 x i64>
  %result = bitcast <2 x i64> %mask to <2 x double>
  ret <2 x double> %result
}
