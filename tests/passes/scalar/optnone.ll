; passes: sroa,gvn,simplifycfg
define i32 @left_alone() noinline optnone {
  %slot = alloca i32
  store i32 1, ptr %slot
  %value = load i32, ptr %slot
  ret i32 %value
}
