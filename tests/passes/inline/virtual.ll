; The first slot has two targets. The table that nothing stores is no class.
; passes: speculate-calls

@square = constant [2 x ptr] [ptr null, ptr @square.sides]
@triangle = constant [2 x ptr] [ptr null, ptr @triangle.sides]
@unrelated = constant [2 x ptr] [ptr null, ptr @sides]

define i64 @square.sides(ptr addrspace(1) %this) gc "statepoint-example" {
  ret i64 4
}

define i64 @triangle.sides(ptr addrspace(1) %this) gc "statepoint-example" {
  ret i64 3
}

define void @construct(ptr addrspace(1) %a, ptr addrspace(1) %b) gc "statepoint-example" {
  store ptr @square, ptr addrspace(1) %a
  store ptr @triangle, ptr addrspace(1) %b
  ret void
}

define i64 @sides(ptr addrspace(1) %shape) gc "statepoint-example" {
  %class = load ptr, ptr addrspace(1) %shape
  %slot = getelementptr i8, ptr %class, i64 8
  %method = load ptr, ptr %slot, !invariant.load !{}
  %count = call i64 %method(ptr addrspace(1) %shape) [ "deopt"(i32 1) ]
  ret i64 %count
}
