//! A GC strategy as the value of a flag: `NAME,KEY=VALUE,...`.

use sheaf::GcStrategy;

/// In the order of their DWARF numbers.
const REGISTERS: [&str; 16] = [
    "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", "r13",
    "r14", "r15",
];

pub fn parse(text: &str) -> Result<GcStrategy, String> {
    let mut items = text.split(',');
    let name = items
        .next()
        .filter(|it| !it.is_empty() && !it.contains('='));
    let mut strategy = GcStrategy::new(name.ok_or("it must start with a name")?);
    for item in items {
        match item.split_once('=') {
            Some(("spaces", list)) => {
                strategy.address_spaces = each(list, "an address space", |it| it.parse().ok())?;
            }
            Some(("reserved", list)) => {
                let number = |name: &str| Some((0..).zip(REGISTERS).find(|it| it.1 == name)?.0);
                strategy.reserved_registers = each(list, "a register", number)?;
            }
            Some(("poll", name)) => strategy.poll_function = name.into(),
            Some(("deopt", name)) => strategy.deopt_symbol = name.into(),
            None if item == "in-registers" => strategy.references_in_registers = true,
            _ => {
                let keys = "spaces=, poll=, deopt=, reserved= and in-registers";
                return Err(format!("`{item}` is none of {keys}"));
            }
        }
    }
    Ok(strategy)
}

/// Parses a list joined by `+`.
fn each<T>(list: &str, what: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<T>, String> {
    let parse = |item| parse(item).ok_or_else(|| format!("`{item}` is not {what}"));
    list.split('+').map(parse).collect()
}
