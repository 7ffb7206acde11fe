; Pointers into objects stay right across collections, however their bases are merged.
; passes: rewrite-statepoints-for-gc
; also: compile
; link: runtime.c

define i64 @second_or_fourth(ptr addrspace(1) %a, ptr addrspace(1) %b, i1 %first) noinline gc "statepoint-example" {
  %in.a = getelementptr inbounds i64, ptr addrspace(1) %a, i64 1
  %in.b = getelementptr inbounds i64, ptr addrspace(1) %b, i64 3
  %chosen = select i1 %first, ptr addrspace(1) %in.a, ptr addrspace(1) %in.b
  call void @collect()
  %word = load i64, ptr addrspace(1) %chosen
  ret i64 %word
}

; Two cursors change places on every trip, and one of them ends past its object.
define i64 @swapping(ptr addrspace(1) %a, ptr addrspace(1) %b) noinline gc "statepoint-example" {
entry:
  br label %loop
loop:
  %p = phi ptr addrspace(1) [ %a, %entry ], [ %q, %loop ]
  %q = phi ptr addrspace(1) [ %b, %entry ], [ %p.next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %sum.next, %loop ]
  %i = phi i64 [ 0, %entry ], [ %i.next, %loop ]
  call void @collect()
  %word = load i64, ptr addrspace(1) %p
  %sum.next = add i64 %sum, %word
  %p.next = getelementptr inbounds i64, ptr addrspace(1) %p, i64 1
  %i.next = add i64 %i, 1
  %more = icmp ult i64 %i.next, 16
  br i1 %more, label %loop, label %done
done:
  ret i64 %sum.next
}

@fixed = addrspace(1) global i64 70

; Only one of the inputs is in the heap. The collector must see none of the others.
define i64 @mixed(ptr addrspace(1) %object, i32 %which) noinline gc "statepoint-example" {
entry:
  %local = alloca i64, addrspace(1)
  store i64 80, ptr addrspace(1) %local
  switch i32 %which, label %join [ i32 0, label %heap
                                   i32 1, label %global
                                   i32 2, label %stack ]
heap:
  %inside = getelementptr i8, ptr addrspace(1) %object, i64 16
  br label %join
global:
  br label %join
stack:
  br label %join
join:
  %p = phi ptr addrspace(1) [ %inside, %heap ], [ @fixed, %global ], [ %local, %stack ], [ undef, %entry ]
  call void @collect()
  %valid = icmp ult i32 %which, 3
  br i1 %valid, label %read, label %skip
read:
  %word = load i64, ptr addrspace(1) %p
  ret i64 %word
skip:
  ret i64 0
}

define i64 @masked(ptr addrspace(1) %object, i64 %bytes) noinline gc "statepoint-example" {
  %odd = getelementptr i8, ptr addrspace(1) %object, i64 %bytes
  %even = call ptr addrspace(1) @llvm.ptrmask.p1.i64(ptr addrspace(1) %odd, i64 -8)
  %same = call ptr addrspace(1) @llvm.launder.invariant.group.p1(ptr addrspace(1) %even)
  call void @collect()
  %word = load i64, ptr addrspace(1) %same
  ret i64 %word
}

; An address that was read as a number is a number, and does not follow the object.
define i1 @moves(ptr addrspace(1) %object) noinline gc "statepoint-example" {
  %before = ptrtoint ptr addrspace(1) %object to i64
  call void @collect()
  %now = call i64 @address(ptr addrspace(1) %object)
  %differs = icmp ne i64 %before, %now
  ret i1 %differs
}

define i64 @address(ptr addrspace(1) %object) noinline {
  %number = ptrtoint ptr addrspace(1) %object to i64
  ret i64 %number
}

define i64 @base_and_offset(ptr addrspace(1) %a, ptr addrspace(1) %b, i1 %first) noinline gc "statepoint-example" {
  %in.b = getelementptr i8, ptr addrspace(1) %b, i64 24
  %chosen = select i1 %first, ptr addrspace(1) %a, ptr addrspace(1) %in.b
  %offset = call i64 @llvm.experimental.gc.get.pointer.offset.p1(ptr addrspace(1) %chosen)
  %base = call ptr addrspace(1) @llvm.experimental.gc.get.pointer.base.p1.p1(ptr addrspace(1) %chosen)
  call void @collect()
  %word = load i64, ptr addrspace(1) %base
  %sum = add i64 %word, %offset
  ret i64 %sum
}

define i64 @copied(ptr addrspace(1) %to, ptr addrspace(1) %from) noinline gc "statepoint-example" {
  %target = getelementptr i8, ptr addrspace(1) %to, i64 8
  %source = getelementptr i8, ptr addrspace(1) %from, i64 32
  call void @llvm.memcpy.element.unordered.atomic.p1.p1.i64(ptr addrspace(1) align 8 %target, ptr addrspace(1) align 8 %source, i64 16, i32 8)
  %word = load i64, ptr addrspace(1) %target
  ret i64 %word
}

define i32 @main() gc "statepoint-example" {
  %a = call ptr addrspace(1) @allocate(i64 10)
  %b = call ptr addrspace(1) @allocate(i64 20)
  %1 = call i64 @second_or_fourth(ptr addrspace(1) %a, ptr addrspace(1) %b, i1 true)
  call void @expect(i64 %1, i64 11)
  %2 = call i64 @second_or_fourth(ptr addrspace(1) %a, ptr addrspace(1) %b, i1 false)
  call void @expect(i64 %2, i64 23)
  %3 = call i64 @swapping(ptr addrspace(1) %a, ptr addrspace(1) %b)
  call void @expect(i64 %3, i64 296)
  %4 = call i64 @mixed(ptr addrspace(1) %a, i32 0)
  call void @expect(i64 %4, i64 12)
  %5 = call i64 @mixed(ptr addrspace(1) %a, i32 1)
  call void @expect(i64 %5, i64 70)
  %6 = call i64 @mixed(ptr addrspace(1) %a, i32 2)
  call void @expect(i64 %6, i64 80)
  %7 = call i64 @mixed(ptr addrspace(1) %a, i32 3)
  call void @expect(i64 %7, i64 0)
  %8 = call i64 @masked(ptr addrspace(1) %a, i64 21)
  call void @expect(i64 %8, i64 12)
  %9 = call i1 @moves(ptr addrspace(1) %a)
  %10 = zext i1 %9 to i64
  call void @expect(i64 %10, i64 1)
  %11 = call i64 @base_and_offset(ptr addrspace(1) %a, ptr addrspace(1) %b, i1 false)
  call void @expect(i64 %11, i64 44)
  %12 = call i64 @copied(ptr addrspace(1) %a, ptr addrspace(1) %b)
  call void @expect(i64 %12, i64 24)
  ret i32 0
}

declare ptr addrspace(1) @llvm.ptrmask.p1.i64(ptr addrspace(1), i64)
declare ptr addrspace(1) @llvm.launder.invariant.group.p1(ptr addrspace(1))
declare ptr addrspace(1) @llvm.experimental.gc.get.pointer.base.p1.p1(ptr addrspace(1))
declare i64 @llvm.experimental.gc.get.pointer.offset.p1(ptr addrspace(1))
declare void @llvm.memcpy.element.unordered.atomic.p1.p1.i64(ptr addrspace(1), ptr addrspace(1), i64, i32)

declare ptr addrspace(1) @allocate(i64) nounwind "gc-leaf-function"
declare void @collect() nounwind
declare void @expect(i64, i64) nounwind "gc-leaf-function"
@__LLVM_StackMaps = external dso_local global i8
@stack_maps = constant ptr @__LLVM_StackMaps
