//! Arithmetic, collections, threads, unwinding and assembly, with all that they need of `std`.

use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

std::arch::global_asm!(".globl three", "three:", "mov eax, 3", "ret");

unsafe extern "C" {
    safe fn three() -> i32;
}

#[unsafe(naked)]
extern "C" fn four() -> i32 {
    std::arch::naked_asm!("mov eax, 4", "ret")
}

fn integers(large: u64, small: u64) {
    let square = u128::from(large) * u128::from(large);
    println!("{} {}", large.isqrt(), large.ilog10());
    println!("{} {}", large.midpoint(small), large.reverse_bits());
    println!("{:?} {}", large.cmp(&small), square / u128::from(small));
}

fn floats(left: f64, right: f64) {
    println!("{} {}", left.max(right), left.min(f64::NAN));
    println!("{} {}", left.mul_add(right, 0.1), left.round_ties_even());
    println!("{} {}", right as u8, left as f32 * 0.1);
    let all = Vec::from_iter((0..black_box(100)).map(|it| it as f32 / 3.0));
    println!("{}", all.iter().copied().fold(f32::NEG_INFINITY, f32::max));
    println!("{}", all.iter().map(|it| it.min(7.7) as i32).sum::<i32>());
}

fn main() {
    integers(black_box(0x1234_5678_9abc), black_box(77));
    floats(black_box(2.5), black_box(-2.25));
    println!("{} {}", three(), four());

    let text = black_box("größer ").repeat(9).to_uppercase();
    let places: HashMap<_, _> = text.chars().zip(0..).collect();
    println!("{:?}", BTreeMap::from_iter(places));

    let count = AtomicU32::new(1);
    std::thread::scope(|scope| {
        scope.spawn(|| count.fetch_max(5, Ordering::SeqCst));
    });
    std::panic::set_hook(Box::new(|_| println!("unwinding")));
    let outcome = std::panic::catch_unwind(|| text.as_bytes()[black_box(1000)]);
    println!("{count:?} {}", outcome.is_err());
}
