//! Loading, unloading and patching.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use sheaf::runtime::{Format, StackMaps};
use sheaf::{GcStrategy, Input, Jit, Loaded, Options, StackMapFormats};

type Function = extern "C-unwind" fn(i64) -> i64;

/// Loads `text`, in which `@host` is the given function.
fn load_with(jit: Jit, text: &str, host: Function) -> Loaded {
    let jit = jit.with_resolver(move |name| (name == "host").then_some(host as *const u8));
    let text = format!("declare i64 @host(i64)\n{text}");
    jit.compile(Input::bytes("test", text)).unwrap()
}

fn load(text: &str, host: Function) -> Loaded {
    load_with(Jit::default(), text, host)
}

fn function(loaded: &Loaded, name: &str) -> Function {
    // SAFETY: all functions here have this type, and the tests keep their modules.
    unsafe { loaded.function(name) }.unwrap()
}

extern "C-unwind" fn double(value: i64) -> i64 {
    2 * value
}

extern "C-unwind" fn negate(value: i64) -> i64 {
    -value
}

const CALLERS: &str = "
    define i64 @inner(i64 %n) noinline {
      %got = call i64 @host(i64 %n)
      %more = add i64 %got, 1
      ret i64 %more
    }
    define i64 @outer(i64 %n) {
      %got = call i64 @inner(i64 %n)
      %more = add i64 %got, 100
      ret i64 %more
    }";

/// The permissions of the mappings that hold part of the module.
fn permissions(loaded: &Loaded) -> Vec<String> {
    let (maps, ours) = (
        std::fs::read_to_string("/proc/self/maps"),
        loaded.addresses(),
    );
    let permissions = |line: &str| {
        let fields = Vec::from_iter(line.splitn(3, [' ', '-']));
        let [start, end] = [0, 1].map(|it| u64::from_str_radix(fields[it], 16).unwrap());
        (start < ours.end && ours.start < end).then(|| fields[2][..3].to_owned())
    };
    maps.unwrap().lines().filter_map(permissions).collect()
}

#[test]
fn variables_work_and_no_page_is_writable_and_executable() {
    let text = "
        @count = global i64 5, align 8192
        @common = common global i64 0
        $group = comdat any
        @member = linkonce_odr global i8 1, comdat($group)
        @keeper = global ptr @member
        @address = constant ptr @count
        @absent = extern_weak global i8
        define i64 @f(i64 %n) {
          %at = load volatile ptr, ptr @address
          %old = atomicrmw add ptr %at, i64 %n monotonic
          store i64 %old, ptr @common
          %null = ptrtoint ptr @absent to i64
          %result = add i64 %old, %null
          ret i64 %result
        }";
    let loaded = load(text, double);
    assert_eq!([1, 2].map(|it| function(&loaded, "f")(it)), [5, 6]);
    let count = loaded.symbol("count").unwrap();
    // SAFETY: it is an aligned `i64`.
    assert_eq!(
        (count.addr() % 8192, unsafe { *count.cast::<i64>() }),
        (0, 8)
    );
    let permissions = permissions(&loaded);
    assert!(permissions.contains(&"r-x".into()) && !permissions.contains(&"rwx".into()));
}

#[test]
fn modules_that_were_mapped_together_are_dropped_one_by_one() {
    let jit = Jit::default();
    let load = |number: i64| {
        let text = format!(
            "@total = global [{} x i64] zeroinitializer
            define i64 @add(i64 %n) {{
              %old = load i64, ptr @total
              %new = add i64 %old, {number}
              store i64 %new, ptr @total
              ret i64 %new
            }}",
            1 + 100 * number
        );
        (number, jit.compile(Input::bytes("test", text)).unwrap())
    };
    let mut modules = Vec::from_iter((0..50).map(load));
    modules.retain(|(number, _)| number % 3 == 1);
    drop(jit);
    for (number, loaded) in &modules {
        let add = function(loaded, "add");
        assert_eq!([add(0), add(0)], [*number, 2 * number]);
    }
}

#[test]
fn each_thread_has_its_own_thread_local_variables() {
    let text = "
        @first = thread_local(localexec) global i64 10
        @second = internal thread_local global i64 0
        define i64 @f(i64 %n) {
          %a = atomicrmw add ptr @first, i64 %n monotonic
          %b = atomicrmw add ptr @second, i64 1000 monotonic
          %sum = add i64 %a, %b
          ret i64 %sum
        }";
    for _ in 0..2 {
        let loaded = load(text, double);
        let f = function(&loaded, "f");
        assert_eq!([f(1), f(1)], [10, 1011]);
        assert_eq!(std::thread::spawn(move || f(1)).join().unwrap(), 10);
    }
}

#[test]
fn a_panic_unwinds_through_loaded_code() {
    extern "C-unwind" fn throw(value: i64) -> i64 {
        std::panic::resume_unwind(Box::new(value))
    }
    for _ in 0..3 {
        let loaded = load(CALLERS, throw);
        let outer = function(&loaded, "outer");
        let payload = std::panic::catch_unwind(|| outer(7)).unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&7i64));
    }
}

#[test]
fn a_function_is_redirected_while_other_threads_run_it() {
    let (loaded, other) = (load(CALLERS, double), load(CALLERS, negate));
    let (outer, stop, calls) = (
        function(&loaded, "outer"),
        AtomicBool::new(false),
        AtomicUsize::new(0),
    );
    let targets = [
        (negate as *const u8, 95),
        (other.symbol("inner").unwrap(), 96),
    ];
    assert_eq!(outer(5), 111);
    let results = std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while !stop.load(SeqCst) {
                    calls.fetch_add(1, SeqCst);
                    assert!(matches!(outer(5), 111 | 95 | 96));
                }
            });
        }
        while calls.load(SeqCst) == 0 {
            std::thread::yield_now();
        }
        // SAFETY: the targets have the type of `inner`.
        let redirect = |&(target, result)| unsafe {
            loaded.redirect("inner", target).is_ok() && outer(5) == result
        };
        let results = Vec::from_iter(targets.iter().cycle().take(300).map(redirect));
        stop.store(true, SeqCst);
        results
    });
    assert_eq!(results, [true; 300]);
    assert!(permissions(&loaded).iter().all(|it| it == "r-x"));
}

#[test]
fn one_call_site_is_patched() {
    let text = r#"
        define i64 @f(i64 %n) {
          %a = call i64 @host(i64 %n) [ "deopt"() ]
          %b = call i64 @host(i64 %a) [ "deopt"() ]
          ret i64 %b
        }"#;
    let (loaded, mut maps) = (load(text, double), StackMaps::new());
    maps.add(Format::Llvm, loaded.stack_maps(Format::Llvm))
        .unwrap();
    let site = maps.records(Format::Llvm).next().unwrap().address as *const u8;
    // SAFETY: the first is a direct call, and the others are refused.
    unsafe {
        loaded.patch_call(site, negate as *const u8).unwrap();
        assert!(loaded.patch_call(std::ptr::null(), site).is_err());
        assert!(loaded.redirect("absent", site).is_err());
    }
    assert_eq!(function(&loaded, "f")(3), -6);
}

#[test]
fn a_strategy_of_the_user_says_what_a_reference_is() {
    thread_local! {
        static MAPS: std::cell::RefCell<StackMaps<'static>> = Default::default();
    }
    extern "C-unwind" fn move_everything(distance: i64) -> i64 {
        let visit = |frame: &sheaf::runtime::Frame| {
            // SAFETY: the references are never followed.
            unsafe { frame.update_roots(|object| object + distance as usize) };
            ControlFlow::<()>::Continue(())
        };
        MAPS.with_borrow(|maps| maps.walk(visit));
        0
    }
    let text = r#"
        define void @my.poll() {
          ret void
        }
        define ptr addrspace(5) @moves(ptr addrspace(5) %object) gc "mine" {
          call i64 @host(i64 64)
          ret ptr addrspace(5) %object
        }
        define ptr addrspace(1) @stays(ptr addrspace(1) %object) gc "mine" {
          call i64 @host(i64 64)
          ret ptr addrspace(1) %object
        }"#;
    for references_in_registers in [false, true] {
        let mut options = Options::default();
        options.code.stack_maps = StackMapFormats::Compact;
        options.strategies.push(GcStrategy {
            address_spaces: vec![5],
            poll_function: "my.poll".into(),
            references_in_registers,
            ..GcStrategy::new("mine")
        });
        let loaded = &*Box::leak(Box::new(load_with(
            Jit::new(options),
            text,
            move_everything,
        )));
        let section = loaded.stack_maps(Format::Compact);
        MAPS.with_borrow_mut(|maps| maps.add(Format::Compact, section).unwrap());
        assert_eq!(
            ["moves", "stays"].map(|it| function(loaded, it)(1000)),
            [1064, 1000]
        );
    }
}

#[test]
fn perf_and_gdb_are_told_on_request() {
    unsafe extern "C" {
        static mut __jit_debug_descriptor: [usize; 3];
    }
    // SAFETY: no other test registers with gdb.
    let first_entry = || unsafe { (&raw const __jit_debug_descriptor).read_volatile()[2] };
    let jit = Jit::default().with_perf_map(true).with_debugger(true);
    let loaded = load_with(jit, CALLERS, double);

    let path = format!("/tmp/perf-{}.map", std::process::id());
    let map = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let start = format!("{:x} ", loaded.symbol("outer").unwrap().addr());
    assert!(
        map.lines()
            .any(|it| it.starts_with(&start) && it.ends_with(" outer"))
    );

    assert_ne!(first_entry(), 0);
    drop(loaded);
    assert_eq!(first_entry(), 0);
}
