//! Whether a callee may move into a caller, and what the caller takes on if it does.

use sheaf_core::ir::{
    Attribute, AttributeKind, AttributeSet, Body, Global, Inst, Module, Name, Opcode, Type, Value,
};

use super::callee::{Holds, Inlinable, exception_type};
use super::{Candidate, Policy};

/// From the weakest stack protector to the strongest.
const PROTECTORS: [AttributeKind; 3] = [
    AttributeKind::Ssp,
    AttributeKind::SspStrong,
    AttributeKind::SspReq,
];

/// Flags that code relies on, and that cost other code nothing but speed.
const INHERITED: [AttributeKind; 2] = [
    AttributeKind::NullPointerIsValid,
    AttributeKind::NoImplicitFloat,
];

/// What every x86-64 processor has, whether or not a function lists it. An empty list has one item.
const BASELINE_FEATURES: [&str; 9] = [
    "", "+64bit", "+cmov", "+cx8", "+fxsr", "+mmx", "+sse", "+sse2", "+x87",
];

/// A function as it will be with the callees that were admitted so far.
pub(super) struct Caller<'a> {
    module: &'a Module,
    function: Global,
    pub size: u64,
    gc: Option<Name>,
    personality: Option<Value>,
    attributes: AttributeSet,
    exception_type: Option<Type>,
}

impl<'a> Caller<'a> {
    pub(super) fn new(module: &'a Module, body: &Body) -> Self {
        let function = body.function();
        let info = module.function(function);
        let mut exceptions = body
            .all_insts()
            .filter_map(|inst| exception_type(module, body, inst));
        Self {
            module,
            function,
            size: body.placed_insts().count() as u64,
            gc: info.gc,
            personality: info.personality,
            attributes: module.function_attributes(function),
            exception_type: info.personality.and_then(|_| exceptions.next()),
        }
    }

    /// Takes on what the callee needs, or returns false and changes nothing.
    pub(super) fn admit(&mut self, body: &Body, candidate: &Candidate<'_>, policy: Policy) -> bool {
        let &Candidate { call, callee, .. } = candidate;
        let loses_frame = callee.facts.states > 0 && body.bundle(call, Name::DEOPT).is_none();
        let is_admitted = self.can_hold(body, call, callee)
            && (policy == Policy::Always || !loses_frame)
            && (candidate.margin.is_none() || self.stays_the_same(body, call, callee));
        if is_admitted {
            self.adopt(callee);
        }
        is_admitted
    }

    /// The rules that `alwaysinline` does not override.
    fn can_hold(&self, body: &Body, call: Inst, callee: &Inlinable) -> bool {
        let (module, facts) = (self.module, &callee.facts);
        let function = callee.body.function();
        let (info, site) = (module.function(function), body.call(call));
        let is_invoke = body.opcode(call) == Opcode::Invoke;
        site.function_type == module.globals[function].value_type
            && site.convention == info.convention
            && body.bundles(call).all(|bundle| bundle.tag == Name::DEOPT)
            && !(is_invoke && facts.holds.contains(Holds::CALL_WITHOUT_HANDLER))
            && agree(self.gc, info.gc)
            && agree(self.personality, info.personality)
            && agree(self.exception_type, facts.exception_type)
            && self.has_features_of(callee)
    }

    /// Whether a runtime or a user could not tell that the call is gone.
    fn stays_the_same(&self, body: &Body, call: Inst, callee: &Inlinable) -> bool {
        let (module, holds) = (self.module, callee.facts.holds);
        let function = callee.body.function();
        let says = |key| module.call_string(body, call, key).is_some();
        let matches = |kind| {
            module.attributes.has(self.attributes, kind) == module.function_has(function, kind)
        };
        let gc = module.function(function).gc;
        // Code that ran without polls may rely on that.
        let must_not_poll = gc.is_none() || says(Name::GC_LEAF_FUNCTION);
        let gains_polls = self.gc.is_some() && must_not_poll && holds.contains(Holds::CYCLE);
        let loses_state =
            holds.contains(Holds::STATELESS_CALL) && body.bundle(call, Name::DEOPT).is_some();
        (gc.is_none() || self.gc.is_some())
            && !gains_polls
            && !loses_state
            && !says(Name::STATEPOINT_ID)
            && !says(Name::STATEPOINT_PATCH_BYTES)
            && matches(AttributeKind::StrictFp)
            && matches(AttributeKind::NullPointerIsValid)
    }

    fn has_features_of(&self, callee: &Inlinable) -> bool {
        let module = self.module;
        let target = |set| {
            [Name::TARGET_CPU, Name::TARGET_FEATURES]
                .map(|key| &module.names[module.attributes.string(set, key).unwrap_or(Name::EMPTY)])
        };
        let needed = target(module.function_attributes(callee.body.function()));
        let present = target(self.attributes);
        if needed == present {
            return true;
        }
        let [cpu, features] = needed;
        let is_present = |feature: &[u8]| {
            BASELINE_FEATURES.iter().any(|it| it.as_bytes() == feature)
                || present[1].split(|&it| it == b',').any(|it| it == feature)
        };
        (cpu == present[0] || matches!(cpu, b"" | b"x86-64"))
            && features.split(|&it| it == b',').all(is_present)
            && !callee.facts.holds.contains(Holds::VECTOR_CALL)
    }

    fn adopt(&mut self, callee: &Inlinable) {
        let (module, attributes) = (self.module, &self.module.attributes);
        let info = module.function(callee.body.function());
        self.gc = self.gc.or(info.gc);
        if let Some(ty) = callee.facts.exception_type {
            self.exception_type = Some(ty);
            self.personality = info.personality;
        }

        let (mut ours, theirs) = (self.attributes, attributes[info.attributes].function);
        if ours == theirs {
            return;
        }
        let strength = |set| PROTECTORS.iter().rposition(|&it| attributes.has(set, it));
        if let Some(level) = strength(theirs).filter(|&it| Some(it) > strength(ours)) {
            let is_protector = |kind| PROTECTORS.contains(&kind);
            ours = attributes.filter(ours, |it| !it.kind().is_some_and(is_protector));
            ours = attributes.with(ours, Attribute::Flag(PROTECTORS[level]));
        }
        for kind in INHERITED {
            if attributes.has(theirs, kind) && !attributes.has(ours, kind) {
                ours = attributes.with(ours, Attribute::Flag(kind));
            }
        }
        if let Some(key) = module.names.find("probe-stack")
            && let (None, Some(value)) =
                (attributes.string(ours, key), attributes.string(theirs, key))
        {
            ours = attributes.with(ours, Attribute::String { key, value });
        }
        // The callee's loops may spin for ever.
        if callee.facts.holds.contains(Holds::CYCLE)
            && !attributes.has(theirs, AttributeKind::MustProgress)
        {
            ours = attributes.filter(ours, |it| it.kind() != Some(AttributeKind::MustProgress));
        }
        self.attributes = ours;
    }

    /// Writes what the caller took on into the module.
    pub(super) fn commit(self) {
        let module = self.module;
        let old = module.function(self.function);
        let old_attributes = module.function_attributes(self.function);
        if (self.gc, self.personality, self.attributes) != (old.gc, old.personality, old_attributes)
        {
            let attributes = module
                .attributes
                .with_function(old.attributes, self.attributes);
            module.globals.amend(self.function, |info| {
                (info.gc, info.personality) = (self.gc, self.personality);
                info.attributes = attributes;
            });
        }
    }
}

pub(super) fn differ_in_features(module: &Module, first: Global, second: Global) -> bool {
    let features = |function| {
        let set = module.function_attributes(function);
        module.attributes.string(set, Name::TARGET_FEATURES)
    };
    features(first) != features(second)
}

fn agree<T: PartialEq>(first: Option<T>, second: Option<T>) -> bool {
    first.is_none() || second.is_none() || first == second
}
