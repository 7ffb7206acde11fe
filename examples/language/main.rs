//! A small language with a JIT, a moving collector, and deoptimization into its interpreter.
//!
//! Numbers have 64 bits, but compiled code bets that 32 will do. When it loses, its frames become
//! the interpreter's, which finishes the run.

mod bytecode;
mod compiler;
mod heap;
mod interpreter;
mod machine;

use std::error::Error;

use machine::Machine;

/// A name that ends in `*` is a list or gives one.
const PROGRAM: &str = "
    (define (cube n) (mul n (mul n n)))
    (define (cubes* n) (if n (cons (cube n) (cubes* (sub n 1))) nil))
    (define (reverse* from* to*) (if from* (reverse* (tail from*) (cons (head from*) to*)) to*))
    (define (sum list*) (if list* (add (head list*) (sum (tail list*))) 0))
    (define (main n) (sum (reverse* (cubes* n) nil)))
";

fn main() -> Result<(), Box<dyn Error>> {
    let machine = Machine::new(PROGRAM)?;
    for count in [100, 1000, 2000] {
        let run = machine.run(count)?;
        println!("the first {count} cubes add up to {}", run.result);
        println!("  collections: {}", run.collections);
        println!("  frames that were deoptimized: {}", run.deoptimized_frames);
    }
    Ok(())
}

#[test]
fn results_survive_collection_and_deoptimization() {
    let machine = Machine::new(PROGRAM).unwrap();
    for (count, overflows) in [(100, false), (1000, true), (2000, true)] {
        let run = machine.run(count).unwrap();
        assert_eq!(run.result, i64::from(count * (count + 1) / 2).pow(2));
        assert!(run.collections > 0);
        assert_eq!(run.deoptimized_frames > 0, overflows);
    }
}

#[test]
fn the_interpreter_reports_what_compiled_code_only_guards_against() {
    let machine = Machine::new("(define (main n) (head nil))").unwrap();
    assert_eq!(machine.run(0).err(), Some("the list is empty"));
}
