//! The types that an intrinsic takes and gives.

use std::sync::OnceLock;

use smallvec::SmallVec;

use super::{Intrinsic, Type, TypeData, Types};

/// A row of the intrinsic table gives this as `results: parameters`. Several results are a struct.
///
/// | Word | Matches |
/// |---|---|
/// | `i32`, `ptr`, `token`, ... | that type |
/// | `any`, `vector` | any type, any vector |
/// | `scalar`, `pointer` | one integer, one pointer in any address space |
/// | `int`, `float`, `pointers` | one of those, or a vector of them |
/// | `ints`, `floats` | a vector of those |
/// | `0`, `@0`, `?0` | overload 0 itself, its element, `i1` in its shape |
/// | `...` | any further arguments |
///
/// Each word of the four middle rows is an overload, which the symbol spells. A `#` marks an
/// argument that must be a number.
#[derive(Debug)]
pub struct Signature {
    /// The results, then the parameters.
    words: Vec<&'static str>,
    result_count: usize,
    variadic: bool,
    /// A bit for each parameter marked `#`.
    pub immediates: u32,
}

impl Intrinsic {
    #[inline]
    pub fn signature(self) -> Option<&'static Signature> {
        static PARSED: [OnceLock<Signature>; Intrinsic::ALL.len()] = [const { OnceLock::new() }; _];
        let pattern = self.pattern()?;
        Some(PARSED[self as usize].get_or_init(|| Signature::parse(pattern)))
    }
}

impl Signature {
    fn parse(pattern: &'static str) -> Self {
        let (results, parameters) = pattern.split_once(':').expect("a pattern has a colon");
        let mut words: Vec<_> = results.split_whitespace().collect();
        let (result_count, mut immediates) = (words.len(), 0);
        let fixed = parameters.trim_end_matches("...").split_whitespace();
        for (index, word) in fixed.enumerate() {
            immediates |= u32::from(word.starts_with('#')) << index;
            words.push(word.trim_start_matches('#'));
        }
        Self {
            words,
            result_count,
            variadic: parameters.ends_with("..."),
            immediates,
        }
    }

    /// The overloaded types, if the function type `ty` fits.
    pub fn overloads(&self, types: &Types, ty: Type) -> Option<SmallVec<Type, 4>> {
        let function = types.as_function(ty)?;
        let results = match &types[function.result] {
            _ if self.result_count == 1 => std::slice::from_ref(&function.result),
            TypeData::Struct {
                name: None,
                packed: false,
                fields,
            } => fields,
            _ => return None,
        };
        let shape = (results.len(), function.parameters.len(), function.variadic);
        if shape
            != (
                self.result_count,
                self.words.len() - self.result_count,
                self.variadic,
            )
        {
            return None;
        }
        let pairs = || (self.words.iter()).zip(results.iter().chain(&*function.parameters));
        let mut overloads = SmallVec::new();
        for (word, &ty) in pairs() {
            match fits_overload(types, word, ty) {
                Some(true) => overloads.push(ty),
                Some(false) => return None,
                None => {}
            }
        }
        let fits =
            |(word, &ty): (&&str, _)| exact(types, word, &overloads).is_none_or(|it| it == ty);
        pairs().all(fits).then_some(overloads)
    }
}

/// `None` if the word is no overload.
fn fits_overload(types: &Types, word: &str, ty: Type) -> Option<bool> {
    let scalar = types.scalar_of(ty);
    Some(match word {
        "any" => true,
        "vector" => scalar != ty,
        "scalar" => types.is_int(ty),
        "pointer" => types.is_pointer(ty),
        "int" => types.is_int(scalar),
        "float" => scalar.is_float(),
        "pointers" => types.is_pointer(scalar),
        "ints" => scalar != ty && types.is_int(scalar),
        "floats" => scalar != ty && scalar.is_float(),
        _ => return None,
    })
}

/// The one type that a word allows, unless it is an overload.
fn exact(types: &Types, word: &str, overloads: &[Type]) -> Option<Type> {
    let overload = |digit: &u8| overloads[usize::from(digit - b'0')];
    Some(match word.as_bytes() {
        [digit] => overload(digit),
        [b'@', digit] => types.scalar_of(overload(digit)),
        [b'?', digit] => types.shaped_like(overload(digit), Type::I1),
        b"void" => Type::VOID,
        b"i1" => Type::I1,
        b"i8" => Type::I8,
        b"i32" => Type::I32,
        b"i64" => Type::I64,
        b"double" => Type::DOUBLE,
        b"ptr" => Type::PTR,
        b"token" => Type::TOKEN,
        b"metadata" => Type::METADATA,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_of_every_row_means_something() {
        let types = Types::default();
        for intrinsic in Intrinsic::ALL {
            let words = &intrinsic.signature().unwrap().words;
            let is_overload = |word| fits_overload(&types, word, Type::I32).is_some();
            let overloads = vec![Type::I32; words.iter().filter(|it| is_overload(it)).count()];
            for word in words {
                let is_known = is_overload(word) || exact(&types, word, &overloads).is_some();
                assert!(is_known, "`{word}` in the row of {intrinsic:?}");
            }
        }
    }
}
