; The hooks of `-finstrument-functions` run even for a function that is inlined, and that of `-pg` once
; for each frame.

define i32 @inner(i32 %number) alwaysinline #0 {
  ret i32 %number
}

define i32 @outer(i32 %number) #0 {
  %same = call i32 @inner(i32 %number)
  %result = musttail call i32 @counted(i32 %same)
  ret i32 %result
}

define i32 @counted(i32 %number) noinline "instrument-function-entry-inlined"="count" {
  %result = add i32 %number, 1
  ret i32 %result
}

attributes #0 = { "instrument-function-entry"="__cyg_profile_func_enter" "instrument-function-exit"="__cyg_profile_func_exit" }
