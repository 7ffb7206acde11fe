%0 = type { i8 }

define i8 @f(i8 %0, i8 %1) {
  ret i8 %1
}
