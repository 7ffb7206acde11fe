define ptr @f(ptr %p) {
  %q = getelementptr nusw inbounds i8, ptr %p, i64 1
  ret ptr %q
}
