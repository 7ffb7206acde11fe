; In a function that may be entered with a misaligned stack, no SSE instruction reads a spill slot.
; only: llc

@lanes = global <4 x i32> <i32 1, i32 2, i32 3, i32 4>

define void @clobber() "stackrealign" {
  ret void
}

define i32 @twice() "stackrealign" {
  %kept = load volatile <4 x i32>, ptr @lanes
  call void @clobber()
  %again = load volatile <4 x i32>, ptr @lanes
  %difference = sub <4 x i32> %again, %kept
  %lane = extractelement <4 x i32> %difference, i32 3
  ret i32 %lane
}

define i32 @main() {
  %status = call i32 asm sideeffect "sub $$136, %rsp; call twice; add $$136, %rsp", "={eax},~{rcx},~{rdx},~{rsi},~{rdi},~{xmm0},~{xmm1},~{memory}"()
  call void @clobber()
  ret i32 %status
}
