; The callee is over the threshold, but not in a loop, nor with a constant argument.
; passes: inline
; flags: -inline-threshold=8

define i32 @callee(i32 %v0, i32 %x) {
  %v1 = mul i32 %v0, %x
  %v2 = mul i32 %v1, %x
  %v3 = mul i32 %v2, %x
  %v4 = mul i32 %v3, %x
  %v5 = mul i32 %v4, %x
  %v6 = mul i32 %v5, %x
  %v7 = mul i32 %v6, %x
  %v8 = mul i32 %v7, %x
  %v9 = mul i32 %v8, %x
  %v10 = mul i32 %v9, %x
  ret i32 %v10
}

define i32 @once(i32 %x) {
  %r = call i32 @callee(i32 %x, i32 %x)
  ret i32 %r
}

define i32 @constant(i32 %x) {
  %r = call i32 @callee(i32 %x, i32 3)
  ret i32 %r
}

define void @repeated(i32 %x) {
entry:
  br label %loop
loop:
  call i32 @callee(i32 %x, i32 %x)
  br label %loop
}
