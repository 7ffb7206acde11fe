; Of three targets, the call tests only for the one that calls nothing unknown.
; passes: speculate-calls

@number = constant [1 x ptr] [ptr @number.value]
@negation = constant [1 x ptr] [ptr @negation.value]
@cycle = constant [1 x ptr] [ptr @cycle.value]

define i64 @number.value(ptr %this) gc "statepoint-example" {
  ret i64 4
}

define i64 @cycle.value(ptr %this) gc "statepoint-example" {
  %value = call i64 @cycle.value(ptr %this)
  ret i64 %value
}

define i64 @negation.value(ptr %this) gc "statepoint-example" {
  store ptr @number, ptr %this
  store ptr @negation, ptr %this
  store ptr @cycle, ptr %this
  %class = load volatile ptr, ptr %this
  %method = load ptr, ptr %class, !invariant.load !{}
  %value = call i64 %method(ptr %this)
  ret i64 %value
}
