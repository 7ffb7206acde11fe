define double @f() {
  %slot = alloca double, i32 3
  store <vscale x 2 x i32> zeroinitializer, ptr %slot
  %value = load double, ptr %slot
  ret double %value
}
