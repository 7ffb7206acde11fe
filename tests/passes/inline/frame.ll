; A byval argument is copied, fixed allocas move to the entry, and dynamic ones are freed.
; The caller takes on the stack protector, and a tail marker does not survive.
; passes: always-inline

declare void @use(ptr, ptr, ptr)

define void @callee(ptr byval({ i64, i64 }) align 16 %pair, i64 %n) alwaysinline sspstrong {
  %fixed = alloca i32
  %dynamic = alloca i8, i64 %n
  call void @use(ptr %pair, ptr %fixed, ptr %dynamic)
  tail call void @use(ptr null, ptr null, ptr null)
  ret void
}

define void @caller(ptr %pair, i64 %n) ssp {
entry:
  br label %loop
loop:
  call void @callee(ptr byval({ i64, i64 }) align 16 %pair, i64 %n)
  br label %loop
}
