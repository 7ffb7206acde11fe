declare void @callee(ptr swifterror)

define void @caller(ptr %base, ptr %unmarked) {
  %address = getelementptr ptr, ptr %base, i64 1
  call void @callee(ptr swifterror %address)
  call void @callee(ptr swifterror %unmarked)
  ret void
}
