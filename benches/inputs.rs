//! The modules that the benchmarks compile. They are generated, and the same every time.

use std::fmt::Write;

/// A module like optimized C: loops over memory, a switch, and calls of earlier functions.
pub fn native(functions: usize) -> String {
    let mut text = String::from("@table = global [256 x i32] zeroinitializer\n");
    for index in 0..functions {
        let (mut body, steps) = (String::new(), 1 + index * 7 % 12);
        for step in 0..steps {
            body += &native_step(index, step);
        }
        write!(
            text,
            "define i64 @f{index}(ptr %data, i64 %count) {{
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %step{steps} ]
  %sum0 = phi i64 [ {index}, %entry ], [ %sum{steps}, %step{steps} ]
  br label %step0
{body}step{steps}:
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret i64 %sum{steps}
}}
"
        )
        .expect("a string has room");
    }
    text
}

fn native_step(function: usize, step: usize) -> String {
    let (next, callee, factor) = (step + 1, function * step / 12, 3 + 2 * step + function);
    format!(
        "step{step}:
  %at{step} = getelementptr inbounds [12 x i32], ptr %data, i64 %i, i64 {step}
  %narrow{step} = load i32, ptr %at{step}, align 4
  %wide{step} = sext i32 %narrow{step} to i64
  switch i32 %narrow{step}, label %join{step} [ i32 0, label %call{step} i32 5, label %look{step} ]
call{step}:
  %called{step} = call i64 @f{callee}(ptr %at{step}, i64 %sum{step})
  br label %join{step}
look{step}:
  %key{step} = and i64 %sum{step}, 255
  %entry{step} = getelementptr inbounds i32, ptr @table, i64 %key{step}
  store i32 %narrow{step}, ptr %entry{step}, align 4
  br label %join{step}
join{step}:
  %picked{step} = phi i64 [ %wide{step}, %step{step} ], [ %called{step}, %call{step} ], [ %key{step}, %look{step} ]
  %scaled{step} = mul i64 %picked{step}, {factor}
  %less{step} = icmp slt i64 %scaled{step}, %count
  %chosen{step} = select i1 %less{step}, i64 %scaled{step}, i64 %wide{step}
  %sum{next} = add i64 %sum{step}, %chosen{step}
  br label %step{next}
"
    )
}

const MANAGED_RUNTIME: &str = r#"@requested = external global i8
declare void @yield()
declare ptr addrspace(1) @allocate(i64)
declare void @llvm.experimental.guard(i1, ...)
define void @gc.safepoint_poll() {
  %flag = load volatile i8, ptr @requested
  %set = icmp ne i8 %flag, 0
  br i1 %set, label %slow, label %done
slow:
  call void @yield()
  br label %done
done:
  ret void
}
"#;

/// A module like a JIT's: small accessors with guards, called in loops that allocate.
pub fn managed(functions: usize) -> String {
    let mut text = String::from(MANAGED_RUNTIME);
    for index in 0..functions / 2 {
        let (offset, earlier) = (8 + index % 5 * 8, index / 2);
        write!(
            text,
            r#"define ptr addrspace(1) @get{index}(ptr addrspace(1) %object) gc "statepoint-example" {{
  %exists = icmp ne ptr addrspace(1) %object, null
  call void (i1, ...) @llvm.experimental.guard(i1 %exists) [ "deopt"(i32 {index}, ptr addrspace(1) %object) ]
  %field = getelementptr i8, ptr addrspace(1) %object, i64 {offset}
  %value = load ptr addrspace(1), ptr addrspace(1) %field
  ret ptr addrspace(1) %value
}}
define ptr addrspace(1) @copy{index}(ptr addrspace(1) %from, ptr addrspace(1) %other) gc "statepoint-example" {{
entry:
  %first = call ptr addrspace(1) @allocate(i64 64) [ "deopt"(i32 0, ptr addrspace(1) %from) ]
  br label %loop
loop:
  %node = phi ptr addrspace(1) [ %from, %entry ], [ %next, %loop ]
  %link = phi ptr addrspace(1) [ %first, %entry ], [ %field, %loop ]
  %next = call ptr addrspace(1) @get{index}(ptr addrspace(1) %node) [ "deopt"(i32 1, ptr addrspace(1) %first) ]
  %item = call ptr addrspace(1) @get{earlier}(ptr addrspace(1) %other) [ "deopt"(i32 2, ptr addrspace(1) %next) ]
  %new = call ptr addrspace(1) @copy{earlier}(ptr addrspace(1) %item, ptr addrspace(1) %node) [ "deopt"(i32 3, ptr addrspace(1) %next) ]
  store ptr addrspace(1) %new, ptr addrspace(1) %link
  %field = getelementptr i8, ptr addrspace(1) %new, i64 {offset}
  %more = icmp ne ptr addrspace(1) %next, %other
  br i1 %more, label %loop, label %done
done:
  ret ptr addrspace(1) %first
}}
"#
        )
        .expect("a string has room");
    }
    text
}

#[test]
fn the_inputs_compile() {
    for text in [native(20), managed(20)] {
        sheaf::compile(sheaf::Input::bytes("input", text), &Default::default()).unwrap();
    }
}
