; Atomic operations on a 32-bit pointer touch four bytes.

@pair = global [2 x i32] [i32 1, i32 77], align 8

define i32 @main() {
  %two = inttoptr i32 2 to ptr addrspace(271)
  %three = inttoptr i32 3 to ptr addrspace(271)
  %four = inttoptr i32 4 to ptr addrspace(271)
  %first = atomicrmw xchg ptr @pair, ptr addrspace(271) %two seq_cst
  %outcome = cmpxchg ptr @pair, ptr addrspace(271) %two, ptr addrspace(271) %three seq_cst seq_cst
  %second = extractvalue { ptr addrspace(271), i1 } %outcome, 0
  %third = load atomic ptr addrspace(271), ptr @pair acquire, align 4
  store atomic ptr addrspace(271) %four, ptr @pair seq_cst, align 4
  %a = ptrtoint ptr addrspace(271) %first to i64
  %b = ptrtoint ptr addrspace(271) %second to i64
  %c = ptrtoint ptr addrspace(271) %third to i64
  %both = load i64, ptr @pair
  %ab = add i64 %a, %b
  %abc = mul i64 %ab, %c
  %sum = add i64 %abc, %both
  %wrong = icmp ne i64 %sum, 330712481805
  %status = zext i1 %wrong to i32
  ret i32 %status
}
