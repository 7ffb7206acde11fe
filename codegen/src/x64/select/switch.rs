//! Lowers a `switch` to a search tree over clusters: ranges, bit tests and jump tables.
//!
//! Cost: sorting the cases.

use sheaf_core::ir::{Block, Inst, Opcode, Value};

use super::Selector;
use super::control::COLD_WEIGHT;
use crate::machine::{EdgeInfo, VReg};
use crate::x64::instruction::{Address, Anchor, Condition};
use crate::x64::plan::JumpTable;
use crate::x64::table::Op;

const MIN_TABLE_RANGES: usize = 4;
/// How many entries a table may spend on each of its ranges.
const MAX_ENTRIES_PER_RANGE: u64 = 10;
const MAX_BIT_TESTS: usize = 3;
/// The most clusters that are tested one after the other.
const MAX_CHAIN: usize = 3;

/// Consecutive values that go to one target.
#[derive(Clone, Copy)]
struct Range {
    low: i64,
    high: i64,
    /// An index into `Lowering::edges`.
    target: usize,
    weight: f32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    Range,
    Bits,
    Table,
}

#[derive(Clone, Copy)]
struct Cluster<'a> {
    method: Method,
    ranges: &'a [Range],
    low: i64,
    high: i64,
    weight: f32,
}

/// A part of the tree that is not written yet: the value is known to be within `bounds`.
struct Subtree<'a> {
    clusters: &'a [Cluster<'a>],
    bounds: (i64, i64),
    default_weight: f32,
}

struct Lowering {
    value: VReg,
    size: u8,
    is_signed: bool,
    /// One for each target. The first is the default.
    edges: Vec<EdgeInfo>,
    is_exhaustive: bool,
    /// Whether a profile gave the weights. Otherwise, loop structure may know better for a plain test.
    is_profiled: bool,
    /// For the table that is being written, each target's place among its edges.
    places: Vec<Option<u32>>,
}

/// The distinct targets of `ranges`, unless they are too many for bit tests.
fn bit_test_targets(ranges: &[Range]) -> Option<Vec<usize>> {
    let mut targets = Vec::new();
    for range in ranges {
        if !targets.contains(&range.target) {
            targets.push(range.target);
        }
        if targets.len() > MAX_BIT_TESTS {
            return None;
        }
    }
    Some(targets)
}

/// The cluster that starts with the first of `ranges`.
fn first_cluster(ranges: &[Range], allows_tables: bool) -> Cluster<'_> {
    let span = |count: usize| ranges[count - 1].high.abs_diff(ranges[0].low);
    let longest = |fits: &dyn Fn(usize) -> bool| {
        (2..=ranges.len())
            .take_while(|&it| fits(it))
            .last()
            .unwrap_or(1)
    };
    let dense = longest(&|count| {
        allows_tables && span(count) < MAX_ENTRIES_PER_RANGE * (count as u64).max(4)
    });
    let tested = longest(&|count| span(count) < 64 && bit_test_targets(&ranges[..count]).is_some());
    let tests = bit_test_targets(&ranges[..tested]).map_or(0, |targets| targets.len());
    let (method, count) = if tested >= dense && tested > 2 * tests {
        (Method::Bits, tested)
    } else if dense >= MIN_TABLE_RANGES {
        (Method::Table, dense)
    } else {
        (Method::Range, 1)
    };
    let ranges = &ranges[..count];
    Cluster {
        method,
        ranges,
        low: ranges[0].low,
        high: ranges[count - 1].high,
        weight: ranges.iter().map(|range| range.weight).sum(),
    }
}

impl Selector<'_> {
    pub(super) fn switch(&mut self, switch: Inst) {
        let [value, default] = self.body.leading(switch);
        let bits = self
            .module
            .types
            .int_bits(self.type_of(value))
            .unwrap_or(64);
        // Cases on both sides of zero stay close only as signed numbers.
        let is_near_zero = |(case, _)| matches!(self.module.as_int(case), Some(-16..0));
        let is_signed = bits == 64 || bits > 1 && self.body.cases(switch).any(is_near_zero);
        let size = self.size_of(value).max(4);
        let first = default
            .as_block()
            .and_then(|block| self.body.first_inst(block));
        let mut lowering = Lowering {
            value: self.extended(value, is_signed, size),
            size,
            is_signed,
            edges: Vec::new(),
            is_exhaustive: first.is_some_and(|inst| self.body.opcode(inst) == Opcode::Unreachable),
            is_profiled: false,
            places: Vec::new(),
        };
        let (ranges, default_weight) = self.ranges(switch, &mut lowering);
        lowering.places.resize(lowering.edges.len(), None);
        let allows_tables = self.attribute(sheaf_core::ir::Name::NO_JUMP_TABLES) != Some(b"true")
            && !self.plan.uses_retpolines;
        let (mut clusters, mut rest) = (Vec::new(), &ranges[..]);
        while !rest.is_empty() {
            let cluster = first_cluster(rest, allows_tables);
            rest = &rest[cluster.ranges.len()..];
            clusters.push(cluster);
        }

        let largest = (u64::MAX >> (64 - bits + u32::from(is_signed))) as i64;
        let mask = self
            .body
            .defined_by(value, Opcode::And)
            .and_then(|it| self.module.as_int(self.body.operand(it, 1)));
        let bounds =
            match mask.filter(|&mask| ranges.iter().all(|it| 0 <= it.low && it.high <= mask)) {
                Some(mask @ 0..) => (0, mask),
                _ => (if is_signed { !largest } else { 0 }, largest),
            };
        // A table for every possible value needs no test before it.
        if let [
            only @ Cluster {
                method: Method::Table,
                ..
            },
        ] = &mut clusters[..]
            && bounds.1.abs_diff(bounds.0) / 2 <= only.high.abs_diff(only.low)
        {
            (only.low, only.high) = bounds;
        }
        let root = Subtree {
            clusters: &clusters,
            bounds,
            default_weight,
        };
        let mut pending = vec![(None, root)];
        while let Some((block, tree)) = pending.pop() {
            if let Some(block) = block {
                self.enter(block);
            }
            match tree.clusters.len() <= MAX_CHAIN {
                true => self.chain(&mut lowering, &tree),
                false => pending.extend(self.bisect(&lowering, &tree)),
            }
        }
    }

    /// The cases in order, and the weight of the default. Makes the edges on the way.
    fn ranges(&mut self, switch: Inst, lowering: &mut Lowering) -> (Vec<Range>, f32) {
        let (module, body) = (self.module, self.body);
        let mut profile = module.branch_weights(body, switch);
        lowering.is_profiled = profile.is_some();
        let mut targets: Vec<Block> = Vec::new();
        let mut case = |selector: &mut Self, block: Block| {
            let mut index = selector.block_notes[block].target_index as usize;
            if targets.get(index) != Some(&block) {
                index = targets.len();
                selector.block_notes[block].target_index = index as u32;
                targets.push(block);
                lowering
                    .edges
                    .push(selector.weighed_edge_to(Value::from(block)));
            }
            let counted = profile
                .as_mut()
                .and_then(Iterator::next)
                .map(|it| it as f32 + COLD_WEIGHT);
            (
                index,
                counted
                    .or(lowering.edges[index].weight)
                    .unwrap_or(EdgeInfo::PLAIN_WEIGHT),
            )
        };
        let (_, default_weight) = case(self, body.operand(switch, 1).as_block().expect("a block"));
        let mut ranges = Vec::new();
        for (value, block) in body.cases(switch) {
            let low = match lowering.is_signed {
                true => module.as_int(value),
                false => module.as_unsigned(value).map(|it| it as i64),
            };
            let (low, (target, weight)) = (low.expect("a constant"), case(self, block));
            ranges.extend((target != 0).then_some(Range {
                low,
                high: low,
                target,
                weight,
            }));
        }
        ranges.sort_unstable_by_key(|range| range.low);
        ranges.dedup_by(|next, range| {
            let joins = next.target == range.target && next.low - 1 == range.high;
            if joins {
                (range.high, range.weight) = (next.high, range.weight + next.weight);
            }
            joins
        });
        (ranges, default_weight)
    }

    /// Branches to two subtrees of about equal weight.
    fn bisect<'c>(
        &mut self,
        lowering: &Lowering,
        tree: &Subtree<'c>,
    ) -> [(Option<Block>, Subtree<'c>); 2] {
        let (clusters, count) = (tree.clusters, tree.clusters.len());
        let total: f32 = clusters.iter().map(|cluster| cluster.weight).sum();
        let mut below = 0.0;
        let middle = clusters.iter().position(|cluster| {
            below += cluster.weight;
            2.0 * below - cluster.weight > total
        });
        // No side is tiny, so the depth is logarithmic whatever the weights.
        let middle = middle
            .unwrap_or(count)
            .clamp(1 + count / 8, count - 1 - count / 8);
        let (pivot, default_weight) = (clusters[middle].low, tree.default_weight / 2.0);
        let sides = [
            (&clusters[middle..], (pivot, tree.bounds.1)),
            (&clusters[..middle], (tree.bounds.0, pivot - 1)),
        ];
        let sides = sides.map(|(clusters, bounds)| {
            (
                Some(self.block()),
                Subtree {
                    clusters,
                    bounds,
                    default_weight,
                },
            )
        });
        let [above, below] = [&sides[0], &sides[1]].map(|(block, tree)| {
            let weight = tree.clusters.iter().map(|it| it.weight).sum::<f32>() + default_weight;
            self.edge(block.expect("just made"), &[], Some(weight))
        });
        self.compare_with(lowering.size, lowering.value, pivot);
        self.branch(
            if lowering.is_signed {
                Condition::Less
            } else {
                Condition::Below
            },
            below,
            above,
        );
        sides
    }

    /// Tests a few clusters in turn, the likeliest first.
    fn chain(&mut self, lowering: &mut Lowering, tree: &Subtree) {
        let mut clusters = tree.clusters.to_vec();
        clusters.sort_by(|left, right| right.weight.total_cmp(&left.weight));
        let default = lowering.weighed(0, tree.default_weight);
        if clusters.is_empty() {
            self.jump(default);
        }
        for (index, cluster) in clusters.iter().enumerate() {
            let rest = &clusters[index + 1..];
            if rest.is_empty() {
                let is_certain =
                    lowering.is_exhaustive || (cluster.low, cluster.high) == tree.bounds;
                return self.cluster(lowering, cluster, (!is_certain).then_some(default), default);
            }
            let weight = rest.iter().map(|it| it.weight).sum::<f32>() + tree.default_weight;
            let next = self.block();
            let miss = self.edge(next, &[], Some(weight));
            self.cluster(lowering, cluster, Some(miss), default);
            self.enter(next);
        }
    }

    /// Dispatches on one cluster. `miss` is taken outside its bounds, unless that cannot happen.
    fn cluster(
        &mut self,
        lowering: &mut Lowering,
        cluster: &Cluster,
        miss: Option<EdgeInfo>,
        default: EdgeInfo,
    ) {
        let (size, value) = (lowering.size, lowering.value);
        let hit = match cluster.method {
            Method::Range => lowering.weighed(cluster.ranges[0].target, cluster.weight),
            _ => {
                let inside = self.block();
                self.edge(inside, &[], Some(cluster.weight))
            }
        };
        if cluster.low == cluster.high
            && let Some(miss) = miss
        {
            self.compare_with(size, value, cluster.low);
            return self.branch(Condition::Equal, hit, miss);
        }
        // A few more entries or bits spare the subtraction.
        let spares = match cluster.method {
            Method::Range => false,
            Method::Bits => cluster.high < 64,
            Method::Table => cluster.low <= 2,
        };
        let is_alone = miss.is_none_or(|miss| miss.target == default.target);
        let start = if spares && is_alone && cluster.low > 0 {
            0
        } else {
            cluster.low
        };
        let index = match i32::try_from(start.wrapping_neg()) {
            _ if cluster.method == Method::Range && miss.is_none() => value,
            Ok(addend) => self.add_immediate(size, value, addend),
            Err(_) => {
                let start = self.constant(start);
                self.binary(Op::Sub.of(size), value, start)
            }
        };
        match miss {
            Some(miss) => {
                self.compare_with(size, index, cluster.high.wrapping_sub(start));
                self.branch(Condition::BelowOrEqual, hit, miss);
            }
            None => self.jump(hit),
        }
        if cluster.method != Method::Range {
            self.enter(hit.target);
        }
        match cluster.method {
            Method::Range => {}
            Method::Bits => self.bit_tests(lowering, cluster, index, start, default),
            Method::Table => self.jump_table(lowering, cluster, index, start, default),
        }
    }

    fn bit_tests(
        &mut self,
        lowering: &Lowering,
        cluster: &Cluster,
        index: VReg,
        start: i64,
        default: EdgeInfo,
    ) {
        let targets = bit_test_targets(cluster.ranges).expect("few targets");
        let mut weight_left = cluster.weight + default.weight.unwrap_or(EdgeInfo::PLAIN_WEIGHT);
        for (position, &target) in targets.iter().enumerate() {
            let ranges = cluster.ranges.iter().filter(|range| range.target == target);
            let weight: f32 = ranges.clone().map(|range| range.weight).sum();
            let mask = ranges
                .flat_map(|it| it.low..=it.high)
                .fold(0, |mask, it| mask | 1 << (it - start));
            let mask = self.constant(mask);
            self.pair(
                Op::Bt.of(if cluster.high - start < 32 { 4 } else { 8 }),
                index,
                mask,
            );
            let hit = lowering.weighed(target, weight);
            if position + 1 == targets.len() {
                return self.branch(Condition::Below, hit, default);
            }
            weight_left = COLD_WEIGHT.max(weight_left - weight);
            let next = self.block();
            let miss = self.edge(next, &[], Some(weight_left));
            self.branch(Condition::Below, hit, miss);
            self.enter(next);
        }
    }

    fn jump_table(
        &mut self,
        lowering: &mut Lowering,
        cluster: &Cluster,
        index: VReg,
        start: i64,
        default: EdgeInfo,
    ) {
        let (mut edges, mut entries) = (vec![default], Vec::new());
        for range in cluster.ranges {
            let place = *lowering.places[range.target].get_or_insert_with(|| {
                edges.push(EdgeInfo {
                    weight: Some(0.0),
                    ..lowering.edges[range.target]
                });
                edges.len() as u32 - 1
            });
            let weight = &mut edges[place as usize].weight;
            *weight = weight.map(|weight| weight + range.weight);
            entries.resize((range.low - start) as usize, 0);
            entries.resize((range.high - start) as usize + 1, place);
        }
        cluster
            .ranges
            .iter()
            .for_each(|range| lowering.places[range.target] = None);
        entries.resize((cluster.high - start) as usize + 1, 0);
        if !entries.contains(&0) {
            edges.remove(0);
            entries.iter_mut().for_each(|place| *place -= 1);
        }
        let offset = self.code.pool.jump_table(entries.len());
        let (table, index) = (
            self.locate(Address::at(Anchor::Pool(offset))),
            self.zero_extend(index, lowering.size),
        );
        let distance = self.sign_extend(Address::of(table).indexed(index, 4), 4, 8);
        let address = self.binary(Op::Add.of(8), distance, table);
        let jump = Op::JumpTable.of(4).with(self.plan.jump_tables.len() as i32);
        self.single(jump, address);
        self.leave(&edges);
        self.plan.jump_tables.push(JumpTable { offset, entries });
    }

    fn compare_with(&mut self, size: u8, value: VReg, number: i64) {
        match if size == 4 {
            Ok(number as i32)
        } else {
            i32::try_from(number)
        } {
            Ok(0) => drop(self.test(size, value, Condition::Less)),
            Ok(immediate) => self.single(Op::CmpImmediate.of(size).with(immediate), value),
            Err(_) => {
                let number = self.constant(number);
                self.pair(Op::Cmp.of(size), value, number);
            }
        }
    }
}

impl Lowering {
    fn weighed(&self, target: usize, weight: f32) -> EdgeInfo {
        let is_plain = !self.is_profiled && weight == EdgeInfo::PLAIN_WEIGHT;
        EdgeInfo {
            weight: (!is_plain).then_some(weight),
            ..self.edges[target]
        }
    }
}
