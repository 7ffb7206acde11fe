; passes: speculate-calls

@square = constant [2 x ptr] [ptr null, ptr @square.sides]
@triangle = constant [2 x ptr] [ptr null, ptr @unrelated]
@unrelated = constant [2 x ptr] [ptr null, ptr @sides]

define i64 @square.sides(ptr addrspace(1) %this) gc "statepoint-example" {
  br label %n880.p
  n880.p:
  br label %n880.b
  n880.b:
  %n880 = phi i64 [ 4, %n880.p ], [ %n880, %n880.b ]
  call void @square()
  %n880.c = load i1, ptr @unrelated
  br i1 %n880.c, label %n880.b, label %n880.e
  n880.e:
  ret i64 %n880
}

define i64 @triangle.sides(ptr addrspace(1) %this) gc "statepoint-example" {
  ret i64 1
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
