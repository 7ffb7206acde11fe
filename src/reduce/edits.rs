//! The ways to make a module smaller.
//!
//! An edit walks its sites in the order of the text and changes those that are chosen. It may leave
//! the module invalid. Each change removes something that no edit adds, so that reduction ends.

use std::ops::Range;

use sheaf_core::analysis::Cfg;
use sheaf_core::ir::{
    AttributeList, AttributeSet, Attributes, Block, Body, Global, GlobalKind, Inst, Linkage,
    Metadata, Module, Opcode, Program, Type, Visibility,
};
use sheaf_core::store::{BitSet, Handle};
use sheaf_passes::edit::{
    invoke_to_call, labelled_blocks, make_jump, remove_unreachable, retain_cases,
};

pub(super) type Edit = fn(&mut Program, &mut Sites);

/// Those that can remove the most come first.
pub(super) const EDITS: &[Edit] = &[
    drop_definitions,
    drop_unused_globals,
    drop_debug_info,
    return_early,
    |program, sites| fold_branches(program, sites, |successors| successors.first()),
    |program, sites| fold_branches(program, sites, |successors| successors.last()),
    drop_cases,
    drop_instructions,
    merge_blocks,
    forward_operands,
    zero_operands,
    drop_bundles,
    drop_attachments,
    drop_attributes,
    drop_properties,
];

/// Numbers the places where an edit applies.
pub(super) struct Sites {
    chosen: Range<usize>,
    count: usize,
}

impl Sites {
    pub fn new(chosen: Range<usize>) -> Self {
        Self { chosen, count: 0 }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Counts one more site, and says whether to change it.
    fn take(&mut self) -> bool {
        self.count += 1;
        self.chosen.contains(&(self.count - 1))
    }

    fn clear<T>(&mut self, property: &mut Option<T>) {
        property.take_if(|_| self.take());
    }
}

fn globals(module: &Module) -> Vec<Global> {
    module.globals.in_order(&module.names)
}

/// `edit` may remove the instruction that it is given, but no other.
fn each_instruction(program: &mut Program, mut edit: impl FnMut(&Module, &mut Body, Inst)) {
    for body in program.bodies.iter_mut() {
        for inst in Vec::from_iter(body.all_insts()) {
            edit(&program.module, body, inst);
        }
    }
}

/// `edit` says whether it has changed the terminator. What it cuts off is then removed.
fn each_terminator(program: &mut Program, mut edit: impl FnMut(&Module, &mut Body, Inst) -> bool) {
    for body in program.bodies.iter_mut() {
        let mut is_changed = false;
        for inst in Vec::from_iter(body.all_insts()) {
            is_changed |= body.opcode(inst).is_terminator() && edit(&program.module, body, inst);
        }
        if is_changed {
            remove_unreachable(body);
        }
    }
}

fn drop_definitions(Program { module, bodies }: &mut Program, sites: &mut Sites) {
    for global in globals(module) {
        let info = &mut module.globals[global];
        let has_labels = bodies.get(global).is_some_and(|it| !it.labels.is_empty());
        if info.is_declaration() || has_labels || !sites.take() {
            continue;
        }
        match &mut info.kind {
            GlobalKind::Function(function) => {
                (function.has_body, function.personality) = (false, None);
                (function.prefix, function.prologue) = (None, None);
                bodies.take(global);
            }
            GlobalKind::Variable(variable) => variable.initializer = None,
            GlobalKind::Alias { .. } | GlobalKind::Ifunc { .. } => continue,
        }
        (info.linkage, info.comdat) = (Linkage::External, None);
        info.attachments.clear();
    }
}

fn drop_unused_globals(Program { module, bodies }: &mut Program, sites: &mut Sites) {
    let mut used = BitSet::default();
    let mut mark = |value| module.visit_globals(value, &mut |global| _ = used.insert(global));
    for global in globals(module) {
        module.globals[global].operands().for_each(&mut mark);
    }
    for body in bodies.iter() {
        let operands = body.all_insts().flat_map(|inst| body.operands(inst));
        let records = body.debug_records().iter();
        let described = records.flat_map(|record| record.values.iter().flatten());
        operands.chain(described).copied().for_each(&mut mark);
    }
    let nodes = (0..module.metadata.bound()).map(Metadata::new);
    let nodes = nodes.filter(|&node| module.metadata.get(node).is_some());
    (nodes.filter_map(|node| module.metadata.as_constant(node))).for_each(mark);

    module.globals.retain(&module.names, |global| {
        let is_kept = used.contains(global) || !sites.take();
        if !is_kept {
            bodies.take(global);
        }
        is_kept
    });
}

/// A function's locations and records are valid only together.
fn drop_debug_info(Program { module, bodies }: &mut Program, sites: &mut Sites) {
    for body in bodies.iter_mut() {
        let insts = Vec::from_iter(body.all_insts());
        if insts.iter().any(|&inst| body.location(inst).is_some()) && sites.take() {
            insts.iter().for_each(|&inst| body.set_location(inst, None));
            body.debug_records_mut().clear();
            module.globals[body.function()].attachments.clear();
        }
    }
}

fn successors(body: &Body, terminator: Inst) -> Vec<Block> {
    let operands = body.operands(terminator).iter();
    operands.filter_map(|it| it.as_block()).collect()
}

fn return_early(program: &mut Program, sites: &mut Sites) {
    each_terminator(program, |module, body, inst| {
        if successors(body, inst).is_empty() || !sites.take() {
            return false;
        }
        let signature = module.globals[body.function()].value_type;
        let result = module
            .types
            .as_function(signature)
            .expect("a function")
            .result;
        let value = (result != Type::VOID).then(|| module.zero(result));
        let end = body.create(Opcode::Return, Type::VOID, value.as_slice());
        let block = body.block_of(inst).expect("a placed instruction");
        remove(module, body, inst);
        body.append(block, end);
        true
    });
}

fn fold_branches(program: &mut Program, sites: &mut Sites, pick: fn(&[Block]) -> Option<&Block>) {
    each_terminator(program, |_, body, inst| {
        let successors = successors(body, inst);
        if successors.len() < 2 || !sites.take() {
            return false;
        }
        match (body.opcode(inst), pick(&successors)) {
            (Opcode::Invoke, _) => invoke_to_call(body, inst),
            (_, Some(&target)) if body.ty(inst) == Type::VOID => make_jump(body, inst, target),
            _ => return false,
        }
        true
    });
}

fn drop_cases(program: &mut Program, sites: &mut Sites) {
    each_terminator(program, |module, body, inst| {
        if body.opcode(inst) != Opcode::Switch {
            return false;
        }
        let is_kept = Vec::from_iter(body.cases(inst).map(|_| !sites.take()));
        retain_cases(module, body, inst, |case| is_kept[case]);
        is_kept.contains(&false)
    });
}

/// Its users get zero instead.
fn remove(module: &Module, body: &mut Body, inst: Inst) {
    match body.ty(inst) {
        Type::VOID => body.remove(inst),
        ty => body.replace(inst, module.zero(ty)),
    }
}

fn drop_instructions(program: &mut Program, sites: &mut Sites) {
    each_instruction(program, |module, body, inst| {
        if !body.opcode(inst).is_terminator() && sites.take() {
            remove(module, body, inst);
        }
    });
}

/// Appends a block without phis to the only one that jumps to it.
fn merge_blocks(program: &mut Program, sites: &mut Sites) {
    for body in program.bodies.iter_mut() {
        let (cfg, labelled) = (Cfg::new(body), labelled_blocks(body));
        // Backwards, a block's one predecessor is still there.
        for &block in cfg.order().iter().rev() {
            let &[previous] = cfg.predecessors(block) else {
                continue;
            };
            let (Some(jump), Some(first)) = (body.last_inst(previous), body.first_inst(block))
            else {
                continue;
            };
            let is_plain = body.opcode(first) != Opcode::Phi && !labelled.contains(block);
            if is_plain && body.opcode(jump) == Opcode::Jump && sites.take() {
                body.remove(jump);
                body.move_tail(first, previous);
                body.remove_block(block);
            }
        }
    }
}

/// Removes an instruction in favour of an operand, which keeps a chain of values connected.
fn forward_operands(program: &mut Program, sites: &mut Sites) {
    each_instruction(program, |_, body, inst| {
        body.resolve_operands(inst);
        let operands = body.operands(inst).iter().filter_map(|it| it.as_inst());
        let mut alike = operands.filter(|&it| it != inst && body.ty(it) == body.ty(inst));
        if let Some(operand) = alike.next()
            && !body.opcode(inst).is_terminator()
            && sites.take()
        {
            body.replace(inst, operand.into());
        }
    });
}

fn zero_operands(program: &mut Program, sites: &mut Sites) {
    each_instruction(program, |module, body, inst| {
        let after_callee = usize::from(body.opcode(inst).is_call());
        for index in after_callee..body.operands(inst).len() {
            let operand = body.operands(inst)[index];
            if (operand.as_inst().is_some() || operand.as_global().is_some()) && sites.take() {
                body.operands_mut(inst)[index] = module.zero(module.type_of(body, operand));
            }
        }
    });
}

fn drop_bundles(program: &mut Program, sites: &mut Sites) {
    each_instruction(program, |_, body, inst| {
        if body.opcode(inst).is_call() {
            let tags = body.bundles(inst).map(|bundle| bundle.tag);
            let unwanted = Vec::from_iter(tags.filter(|_| sites.take()));
            body.remove_bundles(inst, |tag| unwanted.contains(&tag));
        }
    });
}

fn drop_attachments(program: &mut Program, sites: &mut Sites) {
    let module = &mut program.module;
    module.named_metadata.retain(|_| !sites.take());
    for global in globals(module) {
        module.globals[global].attachments.retain(|_| !sites.take());
    }
    each_instruction(program, |_, body, inst| {
        let mut attachments = body.attachments(inst).to_vec();
        attachments.retain(|_| !sites.take());
        body.set_attachments(inst, &attachments);
    });
}

fn drop_attributes(program: &mut Program, sites: &mut Sites) {
    let module = &mut program.module;
    for global in globals(module) {
        // An intrinsic's attributes come with its name.
        if let Some(function) = module.globals[global].as_function_mut()
            && function.intrinsic.is_none()
        {
            function.attributes = thin_out(&module.attributes, function.attributes, sites);
        }
    }
    each_instruction(program, |module, body, inst| {
        if body.opcode(inst).is_call() {
            let call = body.call_mut(inst);
            call.attributes = thin_out(&module.attributes, call.attributes, sites);
        }
    });
}

fn thin_out(store: &Attributes, list: AttributeList, sites: &mut Sites) -> AttributeList {
    let mut thin =
        |set: AttributeSet| store.set(store[set].iter().filter(|_| !sites.take()).cloned());
    let old = &store[list];
    let (function, result) = (thin(old.function), thin(old.result));
    let parameters = Vec::from_iter(old.parameters.iter().copied().map(thin));
    store.list(function, result, &parameters)
}

fn drop_properties(Program { module, .. }: &mut Program, sites: &mut Sites) {
    sites.clear(&mut module.source_filename);
    if !module.assembly.is_empty() && sites.take() {
        module.assembly.clear();
    }
    for global in globals(module) {
        let info = &mut module.globals[global];
        sites.clear(&mut info.comdat);
        sites.clear(&mut info.section);
        sites.clear(&mut info.align);
        sites.clear(&mut info.unnamed_address);
        sites.clear(&mut info.thread_local);
        if (info.linkage != Linkage::External || info.dso_local) && sites.take() {
            (info.linkage, info.visibility) = (Linkage::External, Visibility::Default);
            info.dso_local = false;
        }
        if let Some(function) = info.as_function_mut() {
            sites.clear(&mut function.gc);
            sites.clear(&mut function.personality);
        }
    }
}
