//! Shuffles of any length, as shuffles of two registers.

use sheaf_core::ir::{Opcode, Type, Value};

use crate::legalize::build::Operation;
use crate::legalize::legality::{Shape, lane_bytes};
use crate::legalize::{Legalizer, Values};

/// A register and one of its lanes, or nothing in particular.
type Pick = Option<(Value, u32)>;

impl Legalizer<'_> {
    pub(super) fn lower_shuffle(&mut self, operation: Operation<'_>) -> Value {
        let [first, second, mask] = operation.leading();
        let lane = |index| self.module.as_unsigned(index).map(|it| it as u32);
        let lanes: Vec<_> = self
            .unexpanded_members(mask)
            .into_iter()
            .map(lane)
            .collect();
        self.shuffle([first, second], &lanes)
    }

    /// The vector of the given lanes of `vector`.
    pub(in crate::legalize) fn pick(
        &mut self,
        vector: Value,
        lanes: impl IntoIterator<Item = u32>,
    ) -> Value {
        self.shuffle(
            [vector, vector],
            &lanes.into_iter().map(Some).collect::<Vec<_>>(),
        )
    }

    pub(in crate::legalize) fn shuffle(
        &mut self,
        sources: [Value; 2],
        lanes: &[Option<u32>],
    ) -> Value {
        let (module, source) = (self.module, self.type_of(sources[0]));
        let (element, len) = module.types.as_vector(source).expect("a vector");
        let ty = module.types.vector(element, lanes.len() as u32);
        let locate = |lane: Option<u32>| {
            let (source, index) = (lane? / len, lane? % len);
            Some((source as usize, index)).filter(|it| !module.is_undefined(sources[it.0]))
        };
        if [source, ty]
            .iter()
            .any(|&it| self.target.shape(it) == Shape::Members)
        {
            let mut element = |&lane| {
                locate(lane).map_or(module.poison(element), |(source, index)| {
                    self.element(sources[source], index)
                })
            };
            let elements: Values = lanes.iter().map(&mut element).collect();
            return self.vector_of(ty, &elements);
        }
        if element == Type::I1 {
            let sources = self.matching_masks(sources);
            let shuffled = self.shuffle(sources, lanes);
            return self.join(ty, &[shuffled]);
        }
        let (bytes, lane) = (self.working_bytes(ty, true), self.packing(ty).lane);
        let (pieces, per_piece) = (
            sources.map(|it| self.pieces(it, bytes)),
            bytes / lane_bytes(lane),
        );
        let pick = |&lane| {
            locate(lane).map(|(source, index)| {
                (
                    pieces[source][(index / per_piece) as usize],
                    index % per_piece,
                )
            })
        };
        let picks: Vec<Pick> = lanes.iter().map(pick).collect();
        let register = self.register_type(lane, bytes);
        let results: Values = picks
            .chunks(per_piece as usize)
            .map(|it| self.gather(register, it))
            .collect();
        self.join_pieces(ty, &results)
    }

    /// A register of type `ty` from lanes of others like it.
    pub(super) fn gather(&mut self, ty: Type, picks: &[Pick]) -> Value {
        let (module, packing) = (self.module, self.packing(ty));
        let mut sources = Values::new();
        for &(source, _) in picks.iter().flatten() {
            if !sources.contains(&source) {
                sources.push(source);
            }
        }
        let is_in_place = |(pick, index): (&Pick, u32)| pick.is_none_or(|(_, lane)| lane == index);
        match sources[..] {
            [] => return module.poison(ty),
            [only] if picks.iter().zip(0..).all(is_in_place) => return only,
            _ => {}
        }
        let known = |pick: &Pick| {
            pick.map_or(Some(module.poison(packing.lane)), |(source, lane)| {
                self.known_lane(source, lane)
            })
        };
        if let Some(lanes) = picks.iter().map(known).collect::<Option<Values>>() {
            let mut scalars = lanes.iter().filter(|&&it| !module.is_undefined(it));
            let first = scalars.next();
            if scalars.all(|it| Some(it) == first) || lanes.iter().all(|it| it.is_constant()) {
                return self.build_register(ty, &lanes);
            }
        }
        if sources.len() == 1 {
            sources.push(module.poison(ty));
        }
        let mut picks = picks.to_vec();
        picks.resize(packing.len as usize, None);
        sources[1..].iter().fold(sources[0], |so_far, &next| {
            let index = |pick: &Pick| match *pick {
                Some((source, lane)) if source == so_far => module.int(Type::I32, lane.into()),
                Some((source, lane)) if source == next => {
                    module.int(Type::I32, (packing.len + lane).into())
                }
                _ => module.poison(Type::I32),
            };
            let indices: Values = picks.iter().map(index).collect();
            let mask = module.aggregate(module.types.vector(Type::I32, packing.len), &indices);
            let merged = self.raw(Opcode::ShuffleVector, ty, &[so_far, next, mask]);
            for (pick, index) in picks.iter_mut().zip(0..) {
                pick.take_if(|it| it.0 == so_far || it.0 == next)
                    .inspect(|_| *pick = Some((merged, index)));
            }
            merged
        })
    }
}
