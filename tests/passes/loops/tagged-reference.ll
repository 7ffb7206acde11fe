; A slot that holds a reference only sometimes is not read early, or a collector would follow a number.
; passes: licm

declare void @use(ptr addrspace(1)) memory(none)

define void @visit(ptr align 8 dereferenceable(8) %slot, i1 %is_reference, i1 %more) gc "statepoint-example" {
entry:
  br label %loop
loop:
  br i1 %is_reference, label %reference, label %next
reference:
  %object = load ptr addrspace(1), ptr %slot
  call void @use(ptr addrspace(1) %object)
  br label %next
next:
  br i1 %more, label %loop, label %done
done:
  ret void
}
