//! Signatures, and every way to call a function or to leave one.

use super::Plan;
use super::function::Function;
use super::memory::OBJECT_TYPE;
use super::types::{I1, I32, I64, OBJECT, POINTER, REFERENCE, Ty, Value, list};
use crate::choices::Choices;

#[rustfmt::skip]
const CONVENTIONS: &[&str] = &[
    "fastcc", "coldcc", "tailcc", "preserve_mostcc", "preserve_allcc", "preserve_nonecc", "win64cc",
    "swiftcc", "swifttailcc",
];

#[rustfmt::skip]
const ATTRIBUTES: &[&str] = &[
    "", "", "", "alwaysinline", "alwaysinline", "alwaysinline", "noinline", "noinline", "inlinehint",
    "cold", "optsize", "minsize", "noinline optnone", r#""frame-pointer"="all""#, "sspstrong",
    r#"noinline "stackrealign""#,
];

/// How an argument is passed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Passing {
    Plain,
    /// With an attribute that asks nothing special of the caller.
    Marked(&'static str),
    /// The address of an object that the caller makes for this call.
    Own(&'static str),
    Preallocated,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Signature {
    convention: &'static str,
    pub result: Option<Ty>,
    parameters: Vec<(Ty, Passing)>,
}

impl Signature {
    pub fn new(plan: &Plan, choices: &mut Choices) -> Self {
        let convention = if choices.chance(30) {
            choices.pick(CONVENTIONS)
        } else {
            ""
        };
        let result = (!choices.chance(15)).then(|| plan.any_type(choices));
        let mut parameters = Vec::new();
        for _ in 0..choices.pick(&[2, 0, 1, 1, 2, 3, 4, 7, 11]) {
            let ty = plan.any_type(choices);
            let is_preallocated = parameters.contains(&(OBJECT, Passing::Preallocated));
            parameters.push(match choices.below(20) {
                19 if convention.is_empty() && !is_preallocated => (OBJECT, Passing::Preallocated),
                18 if !convention.contains("tail") => (OBJECT, Passing::Own("byval")),
                17 if !plan.addresses_escape => (OBJECT, Passing::Own("noalias")),
                12.. if ty.is_int() && ty.is_scalar() && ty.width() < 32 => {
                    (ty, Passing::Marked(choices.pick(&["signext", "zeroext"])))
                }
                10.. if matches!(ty, OBJECT | REFERENCE) => {
                    (ty, Passing::Marked("align 16 dereferenceable(64)"))
                }
                _ => (ty, Passing::Plain),
            });
        }
        Self {
            convention,
            // It would point into a frame that has ended, or into a `noalias` object.
            result: result.filter(|&it| !POINTER.accepts(it)),
            parameters,
        }
    }

    pub fn of_main() -> Self {
        Self {
            convention: "",
            result: Some(I64),
            parameters: vec![(I64, Passing::Plain); 2],
        }
    }

    pub fn result_type(&self) -> String {
        self.result.map_or("void".into(), |it| it.to_string())
    }

    fn arguments(&self, values: &[Value]) -> String {
        list(
            self.parameters
                .iter()
                .zip(values)
                .map(|((ty, passing), value)| {
                    let attribute = match passing {
                        Passing::Plain => String::new(),
                        Passing::Own("byval") => format!("byval({OBJECT_TYPE}) align 16"),
                        Passing::Preallocated => format!("preallocated({OBJECT_TYPE}) align 16"),
                        Passing::Marked(attribute) | Passing::Own(attribute) => {
                            attribute.to_string()
                        }
                    };
                    format!("{ty} {attribute} {}", value.name)
                }),
        )
    }

    /// What follows `call`, `invoke` or `define`.
    fn text(&self, callee: &str, values: &[Value]) -> String {
        let (result, arguments) = (self.result_type(), self.arguments(values));
        format!("{} {result} {callee}({arguments})", self.convention)
    }

    fn is_plain(&self) -> bool {
        self.parameters
            .iter()
            .all(|it| matches!(it.1, Passing::Plain | Passing::Marked(_)))
    }
}

impl Function<'_> {
    /// Also puts the parameters in scope.
    pub fn header(&mut self) -> String {
        for &(ty, _) in &self.signature().parameters {
            let parameter = self.fresh(ty);
            self.parameters.push(parameter.clone());
            self.offer(parameter);
        }
        let linkage = self
            .choices
            .pick(&["", "dso_local", "internal", "internal"][..if self.is_main() { 2 } else { 4 }]);
        let signature = self.signature().text(&self.name(), &self.parameters);
        let attributes = self.choices.pick(ATTRIBUTES);
        let collector = if self.plan.dialect.references {
            r#"gc "statepoint-example""#
        } else {
            ""
        };
        format!(
            "define {linkage} {signature} {attributes} {collector} personality ptr @__gcc_personality_v0"
        )
    }

    /// Returns, or if it is asked to and can, makes a `musttail` call.
    pub fn finish(&mut self, is_tail_call: bool) {
        let signature = self.signature();
        // A jump cannot pass new arguments in registers that its function must preserve.
        let may_jump = is_tail_call
            && !matches!(
                signature.convention,
                "coldcc" | "preserve_mostcc" | "preserve_allcc"
            );
        let Some(callee) = self
            .twins(self.index, self.index)
            .pop()
            .filter(|_| may_jump)
        else {
            let has_same_result = |&it: &usize| self.plan.signatures[it].result == signature.result;
            let value = match (0..self.index)
                .rfind(has_same_result)
                .filter(|_| is_tail_call)
            {
                Some(callee) => {
                    self.retire(0);
                    self.call_function(callee)
                }
                None => {
                    let value = signature.result.map(|it| self.value_or_constant(it, 10));
                    self.retire(0);
                    value
                }
            };
            return self.line(format_args!(
                "ret {}",
                value.map_or("void".into(), |it| it.to_string())
            ));
        };
        let mut arguments = self.parameters.clone();
        for (argument, &(ty, passing)) in arguments.iter_mut().zip(&signature.parameters) {
            match passing {
                Passing::Own(_) | Passing::Preallocated => {}
                _ if POINTER.accepts(ty) => *argument = self.constant(ty),
                _ => *argument = self.value_or_constant(ty, 20),
            }
        }
        self.retire(0);
        self.shared.called.insert(callee);
        let call = signature.text(&format!("@f{callee}"), &arguments);
        self.return_call(format!("musttail call {call}"));
    }

    pub fn return_call(&mut self, call: String) {
        match self.signature().result {
            Some(ty) => {
                let result = self.temporary(ty, call);
                self.line(format_args!("ret {result}"));
            }
            None => self.line(format_args!("{call}\n  ret void")),
        }
    }

    /// The functions before `end` that have the type of `model`.
    fn twins(&self, model: usize, end: usize) -> Vec<usize> {
        let signatures = &self.plan.signatures;
        (0..end)
            .filter(|&it| signatures[it] == signatures[model])
            .collect()
    }

    pub fn call(&mut self) {
        let callees = self.plan.signatures.len() - 1;
        if self.index < callees && self.choices.chance(12) {
            let callee = self.index + self.choices.below(callees - self.index);
            self.recurse(callee);
        } else if self.index > 0 {
            let callee = self.choices.below(self.index);
            self.call_function(callee);
        } else {
            self.output();
        }
    }

    /// Calls a function that may call this one, a few times in a run.
    fn recurse(&mut self, callee: usize) {
        let budget = self.temporary(I32, "load i32, ptr @budget");
        let is_left = self.temporary(I1, format_args!("icmp sgt {budget}, 0"));
        let (then, join) = (self.block(&[]), self.join(&[]));
        self.branch_on(&is_left, then, join);
        self.start(then);
        let rest = self.temporary(I32, format_args!("sub {budget}, 1"));
        self.line(format_args!("store {rest}, ptr @budget"));
        self.call_function(callee);
        self.jump(join, &[]);
        self.start(join);
    }

    pub fn call_function(&mut self, index: usize) -> Option<Value> {
        let signature = &self.plan.signatures[index];
        if index < self.index {
            self.shared.called.insert(index);
        }
        let (mut arguments, mut objects, mut bundles) = (Vec::new(), Vec::new(), Vec::new());
        for &(ty, passing) in &signature.parameters {
            arguments.push(match passing {
                Passing::Own(_) => {
                    let object = self.alloca(OBJECT_TYPE, 16);
                    self.initialize(&object);
                    objects.push(object.clone());
                    object
                }
                Passing::Preallocated => self.preallocate(&mut bundles),
                _ => self.value_or_constant(ty, 25),
            });
        }
        let twins = self.twins(index, self.index);
        let text = match self.choices.below(6) {
            4 if twins.len() > 1 => {
                let (condition, other) = (self.condition(), self.choices.pick(&twins));
                let text = format!("select {condition}, ptr @f{}, ptr @f{other}", twins[0]);
                signature.text(&self.temporary(POINTER, text).name, &arguments)
            }
            5 if !twins.is_empty() && signature.convention.is_empty() && signature.is_plain() => {
                self.through_funnel(signature, &twins, &arguments)
            }
            _ => signature.text(&format!("@f{index}"), &arguments),
        };
        // A `tail` call in `tailcc` is a jump if a return follows, and so has no frame to record.
        let may_be_tail = !self.plan.addresses_escape
            && !self.plan.dialect.states
            && !arguments.iter().any(|it| POINTER.accepts(it.ty));
        let marker = if may_be_tail && self.choices.chance(50) {
            "tail"
        } else {
            ""
        };
        let result = self.transfer(signature.result, marker, &text, bundles);
        objects.into_iter().for_each(|it| self.offer(it));
        result
    }

    fn preallocate(&mut self, bundles: &mut Vec<String>) -> Value {
        let text = self.intrinsic(
            "token",
            "call.preallocated.setup",
            &[],
            &[Value::int(I32, 1)],
        );
        let token = self.temporary(I1, text).name;
        let callee = "ptr @llvm.call.preallocated.arg";
        self.declare(format_args!("{callee}(token, i32)"));
        let text = format!("call {callee}(token {token}, i32 0) preallocated({OBJECT_TYPE})");
        let object = self.temporary(OBJECT, text);
        self.initialize(&object);
        // An exception that is caught here would have to tear the set-up down.
        if self.pad.is_none() && self.index > 0 && self.choices.chance(30) {
            self.call_function(0);
        }
        bundles.push(format!(r#""preallocated"(token {token})"#));
        object
    }

    fn through_funnel(
        &mut self,
        signature: &Signature,
        twins: &[usize],
        values: &[Value],
    ) -> String {
        let (name, mask) = (
            format!("@funnel{}", self.shared.definitions.len()),
            self.choices.pick(&[1, 3, 7]),
        );
        let pair = |slot| {
            let target = self.choices.pick(twins);
            format!("ptr getelementptr (i64, ptr @table, i64 {slot}), ptr @f{target}")
        };
        let pairs = list((0..=mask).map(pair));
        self.declare("void @llvm.icall.branch.funnel(...)");
        self.shared.definitions.insert(format!(
            "define internal void {name}(ptr nest %table, ...) {{
  musttail call void (...) @llvm.icall.branch.funnel(ptr %table, {pairs}, ...)
  ret void
}}
"
        ));
        let slot = self.small(I64, mask);
        let table = self.temporary(
            POINTER,
            format_args!("getelementptr i64, ptr @table, {slot}"),
        );
        let arguments = [
            format!("ptr nest {}", table.name),
            signature.arguments(values),
        ];
        let arguments = list(arguments.iter().filter(|it| !it.is_empty()));
        format!("{} {name}({arguments})", signature.result_type())
    }

    pub fn call_runtime(&mut self, result: Option<Ty>, call: &str) {
        let ty = result.map_or("void".into(), |it| it.to_string());
        self.transfer(result, "", &format!("{ty} {call}"), Vec::new());
    }

    /// Writes a call that is a safepoint, as an `invoke` if there is a pad to go to.
    fn transfer(
        &mut self,
        result: Option<Ty>,
        marker: &str,
        text: &str,
        mut bundles: Vec<String>,
    ) -> Option<Value> {
        if self.plan.dialect.states {
            bundles.push(self.state());
        }
        let bundles = if bundles.is_empty() {
            String::new()
        } else {
            format!("[ {} ]", list(bundles))
        };
        let value = result.map(|ty| self.fresh(ty));
        let name = value.as_ref().map_or_default(|it| format!("{} =", it.name));
        if let Some(pad) = self.pad {
            let onward = self.block(&[]);
            self.edge(pad, &[]);
            self.edge(onward, &[]);
            self.line(format_args!(
                "{name} invoke {text} {bundles} to {onward} unwind {pad}"
            ));
            self.start(onward);
        } else {
            self.line(format_args!("{name} {marker} call {text} {bundles}"));
        }
        value.inspect(|it| self.offer(it.clone()))
    }
}
